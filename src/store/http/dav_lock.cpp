// The locked file holds its holder's id. Each later holder overwrites that, or deletes the file, so a writer whose lock
// has expired can tell whether anybody came between.
#include <algorithm>
#include <thread>

#include "store/http/lock_method.hpp"
#include "store/remote/heartbeat.hpp"
#include "store/remote/xml.hpp"

namespace h5zarr::remote {
namespace {

class DavLock final : public LockMethod {
public:
    DavLock(HttpService& http, std::chrono::seconds term) : http_(http), wanted_term_(term), term_(term) {}

    bool acquire() override {
        const Request request = new_lock_request();
        Response response = http_.exchange(request);
        // If an answer was lost, the lock in the way may be our own, whose token we never learnt.
        const std::chrono::milliseconds deadline = uptime() + term_;
        for (const bool may_be_ours = response.was_retried;
             may_be_ours && is_locked(response) && uptime() < deadline;) {
            std::this_thread::sleep_for(std::chrono::milliseconds(250));
            response = http_.exchange(request);
        }
        if (is_locked(response)) fail_locked();
        if (!take_token(response)) {
            if (is_transient_failure(response)) http_.require(request, response);
            return false;
        }
        try {
            // Some servers only pretend to lock, to please clients that insist on it.
            const bool excludes = !http_.exchange(request).succeeded();
            if (excludes)
                http_.exchange_or_throw(
                    {.method = "PUT", .target = Get{key_}, .headers = {if_token()}, .body = bytes_of(id_)});
            if (!excludes) release();
            return excludes;
        } catch (const Error&) {
            release();
            throw;
        }
    }

    bool renew(bool /*has_lapsed*/) override {
        Request refresh = new_lock_request();
        refresh.body = {};
        refresh.headers = {timeout_header(), "Depth: 0", if_token()};
        refresh.is_urgent = true;
        const Response response = http_.exchange(refresh);
        if (is_transient_failure(response)) http_.require(refresh, response);
        // Where the lock has expired, nginx answers with a new one.
        const std::string old_token = token_;
        take_token(response);
        if (token_ != old_token) is_unverified_ = true;
        if (!response.succeeded() && !lock_again()) return false;
        if (!is_unverified_) return true;
        const std::optional<Response> file = read_lock_file(http_, key_, true);
        is_unverified_ = !file || text_of(file->body.view()) != id_;
        if (is_unverified_) release();
        return !is_unverified_;
    }

    void release() override {
        Request removal{.method = "DELETE", .target = Get{key_}, .headers = {if_token()}, .is_urgent = true};
        if (const Response response = http_.exchange(removal); !response.succeeded() && !response.error) {
            // Apache holds a token that names no URL against the folder too. Behind a proxy, ours is not the server's.
            removal.headers = headers_to_delete();
            http_.send_cleanup(std::move(removal));
        }
        http_.send_cleanup({.method = "UNLOCK", .target = Get{key_}, .headers = {"Lock-Token: " + token_}});
    }

    [[nodiscard]] std::chrono::seconds term() const override { return term_; }

    [[nodiscard]] std::vector<std::string> headers_to_delete() const override {
        return {concat("If: <", http_.plain_url(key_), "> (", token_, ")")};
    }

private:
    static bool is_locked(const Response& response) { return response.status == status::locked; }

    [[nodiscard]] std::string if_token() const { return concat("If: (", token_, ")"); }
    [[nodiscard]] std::string timeout_header() const { return concat("Timeout: Second-", wanted_term_.count()); }

    [[nodiscard]] Request new_lock_request() const {
        constexpr std::string_view exclusive =
            R"(<?xml version="1.0" encoding="utf-8"?><lockinfo xmlns="DAV:">)"
            "<lockscope><exclusive/></lockscope><locktype><write/></locktype></lockinfo>";
        return {.method = "LOCK",
                .target = {.key = key_, .size_limit = listing_size_limit},
                .headers = {timeout_header(), "Depth: 0", "Content-Type: application/xml"},
                .body = bytes_of(exclusive),
                .final_status = status::locked};
    }

    /// False where the response grants no new lock. nginx grants its own term, whatever is asked for.
    bool take_token(const Response& response) {
        const std::string token(trimmed(response.header("lock-token"), "<> "));
        if (!response.succeeded() || token.empty()) return false;
        check_header_value(token, "the server's lock token");
        token_ = concat('<', token, '>');
        const std::string granted = find_named(parse_xml(response), "timeout").child_value();  // "Second-60"
        const auto seconds = leading_number(granted.substr(granted.find('-') + 1)).value_or(wanted_term_.count());
        term_ = std::chrono::seconds(std::clamp<std::uint64_t>(seconds, 1, longest_lock_term.count()));
        return true;
    }

    /// After an expiry, or a restart of the server. False where another writer has the lock.
    bool lock_again() {
        // Locking a file whose folder is gone would leave a lock behind on nginx.
        if (!read_lock_file(http_, key_, true)) return false;
        Request request = new_lock_request();
        request.is_urgent = true;
        const Response response = http_.exchange(request);
        is_unverified_ = true;
        if (take_token(response)) return true;
        if (!is_locked(response)) http_.require(request, response);
        return false;
    }

    HttpService& http_;
    std::chrono::seconds wanted_term_;
    std::chrono::seconds term_;
    std::string key_ = lock_key();
    std::string id_ = random_token();
    std::string token_;           ///< in angle brackets
    bool is_unverified_ = false;  ///< the token is a later lock's, and the file is yet to show that nobody came between
};

}  // namespace

std::unique_ptr<LockMethod> make_dav_lock(HttpService& http, std::chrono::seconds term) {
    return std::make_unique<DavLock>(http, term);
}

}  // namespace h5zarr::remote
