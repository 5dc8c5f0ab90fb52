// A lock for a server with no LOCK, such as plain nginx. Whoever makes the lock's folder or file has it, and rewrites a
// record there at each renewal: "<term in seconds> <holder> <count>". A record that is unchanged for its term is a dead
// holder's. Writers that want to take over, including that holder after a pause, race to make one more folder or file,
// which is named after the dead holder. The winner then writes its own record.
#include <algorithm>
#include <cctype>
#include <thread>

#include "store/http/lock_method.hpp"
#include "store/remote/heartbeat.hpp"

namespace h5zarr::remote {
namespace {

class ClaimLock final : public LockMethod {
public:
    ClaimLock(HttpService& http, std::chrono::seconds term, Claim claim) : http_(http), term_(term), claim_(claim) {}

    bool acquire() override {
        constexpr int attempts = 3;  // the lock may be released as we look at it
        for (int attempt = 0; attempt < attempts; ++attempt) {
            const Request request = claim_request(lock_key());
            const Response response = http_.exchange(request);
            if (response.succeeded()) return begin_if_exclusive(request);
            if (!is_taken(response)) {
                if (claim_ == Claim::file || is_transient_failure(response)) http_.require(request, response);
                return false;
            }
            const std::optional<Response> record = read_lock_file(http_, record_key(), false);
            if (!record && claim_ == Claim::folder && !makes_folders()) return false;
            const std::string text = text_of_record(record);
            if (is_ours(text)) return true;  // our claim's answer was lost
            const std::optional<std::chrono::seconds> age = record ? record->age() : std::nullopt;
            if (age && *age < term_in(text)) fail_locked();
            if ((age || stays_unchanged(text)) && take_over(text)) return true;
        }
        fail_locked();
    }

    bool renew(bool has_lapsed) override {
        const std::string text = read_record(true);
        if (!is_ours(text)) return false;
        if (has_lapsed) return take_over(text);
        write_record(true);
        return true;
    }

    void release() override {
        if (is_ours(read_record(true))) remove(lock_key());
    }

    [[nodiscard]] std::chrono::seconds term() const override { return term_; }

private:
    static std::string text_of_record(const std::optional<Response>& record) {
        return record ? std::string(text_of(record->body.view())) : "";
    }

    [[nodiscard]] std::chrono::seconds term_in(const std::string& record) const {
        const std::uint64_t seconds = leading_number(record).value_or(term_.count());
        return std::chrono::seconds(std::min<std::uint64_t>(seconds, longest_lock_term.count()));
    }

    [[nodiscard]] bool is_ours(const std::string& record) const { return record.find(id_) != std::string::npos; }
    [[nodiscard]] std::string path_of(const std::string& name) const {
        return claim_ == Claim::folder ? name + '/' : name;
    }
    [[nodiscard]] std::string record_key() const {
        return claim_ == Claim::folder ? lock_key() + "/holder" : lock_key();
    }

    [[nodiscard]] bool is_taken(const Response& response) const {
        return response.status == (claim_ == Claim::folder ? status::not_allowed : status::precondition_failed);
    }

    Request put_record(const std::string& key) {
        Request request{.method = "PUT", .target = Get{key}};
        request.body = Buffer::copy_of(bytes_of(concat(term_.count(), ' ', id_, '-', takeovers_, ' ', ++count_)));
        return request;
    }

    Request claim_request(const std::string& name) {
        if (claim_ == Claim::folder) return {.method = "MKCOL", .target = Get{path_of(name)}};
        Request request = put_record(name);
        request.headers = {"If-None-Match: *"};
        return request;
    }

    void remove(const std::string& name) { http_.send_cleanup({.method = "DELETE", .target = Get{path_of(name)}}); }

    std::string read_record(bool is_urgent) { return text_of_record(read_lock_file(http_, record_key(), is_urgent)); }

    void write_record(bool is_urgent) {
        Request request = put_record(record_key());
        request.is_urgent = is_urgent;
        http_.exchange_or_throw(request);
    }

    /// We have made the lock. That means nothing on a server that lets us make it twice.
    bool begin_if_exclusive(const Request& claim) {
        try {
            const Response again = http_.exchange(claim);
            if (is_transient_failure(again)) http_.require(claim, again);
            if (is_taken(again)) {
                if (claim_ == Claim::folder) write_record(false);
                return true;
            }
        } catch (const Error&) {
            remove(lock_key());
            throw;
        }
        remove(lock_key());
        return false;
    }

    /// 405 is the answer both where a folder exists and where MKCOL is not allowed.
    bool makes_folders() {
        const std::string name = writer_prefix + random_token();
        const Response response = http_.exchange(claim_request(name));
        if (response.succeeded() || response.may_have_taken_effect()) remove(name);
        return response.succeeded() || response.may_have_taken_effect();
    }

    /// Watches a record for its term. False as soon as it changes.
    bool stays_unchanged(const std::string& record) {
        for (const auto deadline = uptime() + term_in(record);;) {
            const bool is_last = uptime() >= deadline;
            if (read_record(false) != record) return false;
            if (is_last) return true;
            std::this_thread::sleep_for(std::chrono::milliseconds(250));
        }
    }

    /// Takes the lock from the holder of a record that is unchanged for its term. False where another was quicker.
    bool take_over(const std::string& record) {
        constexpr int most_dead_takeovers = 8;
        // The count is left out: the holder's last renewal may still be on its way.
        std::string holder = record.substr(0, record.rfind(' '));
        std::ranges::replace_if(holder, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
        for (int dead = 0; dead < most_dead_takeovers; ++dead) {
            const std::string name = concat(record_key(), '.', holder.substr(0, 64), '.', dead);
            const Request request = claim_request(name);
            const Response response = http_.exchange(request);
            if (lacks_folder(response)) return false;
            if (is_taken(response)) {
                if (stays_unchanged(record)) continue;
                return false;
            }
            http_.require(request, response);
            const bool is_unchanged = read_record(false) == record;
            ++takeovers_;
            if (is_unchanged) write_record(false);
            remove(name);
            return is_unchanged;
        }
        return false;
    }

    HttpService& http_;
    std::chrono::seconds term_;
    Claim claim_;
    std::string id_ = random_token();
    unsigned takeovers_ = 0;
    unsigned count_ = 0;
};

}  // namespace

std::unique_ptr<LockMethod> make_claim_lock(HttpService& http, std::chrono::seconds term, Claim claim) {
    return std::make_unique<ClaimLock>(http, term, claim);
}

}  // namespace h5zarr::remote
