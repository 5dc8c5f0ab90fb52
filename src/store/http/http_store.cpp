#include "store/http/http_store.hpp"

#include <algorithm>
#include <atomic>

#include "store/http/http_service.hpp"
#include "store/http/webdav.hpp"
#include "store/keys.hpp"
#include "store/open.hpp"
#include "store/remote/remote_store.hpp"

namespace h5zarr::remote {
namespace {

class HttpStore final : public RemoteStore {
public:
    HttpStore(const Url& url, const std::shared_ptr<HttpService>& http)
        : RemoteStore(without_secrets(url.text()), http), http_(*http) {}

    /// Most servers ignore conditions, so this looks first.
    bool put_new(const std::string& key, ByteView bytes) override {
        return !exists(key) && RemoteStore::put_new(key, bytes);
    }

    std::vector<Entry> list(const std::string& folder) override {
        check_folder(folder);
        if (const int refusal = listing_refusal_) refuse_listing(folder, refusal);
        const Request request = propfind_request(folder);
        return entries_in(request, http_.exchange(request));
    }

    std::vector<Entry> list_deep(const std::string& folder) override {
        constexpr int deepest_level = 256;  // a loop of links on the server has no end
        std::vector<Entry> keys;
        std::vector<std::string> next_level;
        const auto add = [&](const std::string& prefix, const std::vector<Entry>& entries) {
            for (const Entry& entry : entries) {
                const std::string path = prefix + entry.name;
                if (entry.is_folder) next_level.push_back(path);
                if (!entry.is_folder) keys.push_back({path.substr(as_prefix(folder).size()), false, entry.size});
            }
        };
        add(as_prefix(folder), list(folder));
        for (int level = 0; !next_level.empty(); ++level) {
            if (level == deepest_level) fail(Fault::damaged, "'", folder, "' has over ", level, " levels of folders");
            for_each_key(std::exchange(next_level, {}), propfind_request,
                         [&](const auto& request, const auto& response) {
                             add(request.target.key, entries_in(request, response));
                         });
        }
        return keys;
    }

    void erase_folder(const std::string& folder) override {
        const auto keys = try_list_deep(folder);
        if (keys) erase_in_order(folder, *keys);
        const Request request{.method = "DELETE", .target = Get{as_prefix(folder)}};
        const Response response = http_.exchange(request);
        if (keys || response.error ||
            (response.status >= status::server_error && !response.is({status::not_implemented}))) {
            if (!http_.is_absent(response)) http_.require(request, response);
        } else if (has_document(folder)) {
            fail(Fault::cannot_list, "cannot delete '/", folder, "': the host neither lists nor deletes folders");
        }
    }

    void rename(const std::string& from, const std::string& to) override {
        check_move(from, to);
        if (const auto in_the_way = try_list_deep(to)) {
            if (list(from).empty()) fail(Fault::not_found, "cannot move '", from, "': it does not exist");
            if (!in_the_way->empty()) fail(Fault::exists, "cannot move '", from, "': '", to, "' exists");
            erase_folder(to);
        }
        for (std::size_t slash = to.find('/'); slash != std::string::npos; slash = to.find('/', slash + 1)) {
            http_.exchange(
                {.method = "MKCOL", .target = Get{to.substr(0, slash + 1)}});  // MOVE reports what this missed
        }
        const Request request{.method = "MOVE",
                              .target = Get{as_prefix(from)},
                              .headers = {"Destination: " + http_.plain_url(as_prefix(to)), "Overwrite: F"}};
        const Response response = http_.exchange(request);
        if (response.succeeded() || (response.was_retried && !has_document(from) && has_document(to))) return;
        if (response.status == status::precondition_failed) {
            fail(Fault::exists, "cannot move '", from, "': '", to, "' exists");
        }
        http_.require(request, response);
    }

private:
    [[noreturn]] static void refuse_listing(const std::string& folder, int code) {
        fail_unlistable(folder, concat("the host has no WebDAV listing (HTTP status ", code, ")"));
    }

    std::vector<Entry> entries_in(const Request& request, const Response& response) {
        if (response.status == status::multi_status) {
            speaks_webdav_ = true;
            return parse_propfind(request, response, http_.plain_url(request.target.key));
        }
        // From a static host, "not found" says nothing about the folder.
        if (response.status == status::not_found && speaks_webdav()) return {};
        if (response.is({status::not_allowed, status::not_implemented}) && !speaks_webdav_) {
            listing_refusal_ = response.status;
        }
        if (response.succeeded() || response.is({status::bad_request, status::forbidden, status::not_found,
                                                 status::not_allowed, status::not_implemented})) {
            refuse_listing(parent_of(request.target.key), response.status);
        }
        std::rethrow_exception(http_.failure(request, response));
    }

    bool speaks_webdav() {
        if (!speaks_webdav_ && !http_.exchange({.method = "OPTIONS"}).header("dav").empty()) speaks_webdav_ = true;
        return speaks_webdav_;
    }

    std::optional<std::vector<Entry>> try_list_deep(const std::string& folder) {
        try {
            return list_deep(folder);
        } catch (const Error& error) {
            if (error.fault() != Fault::cannot_list) throw;
            return std::nullopt;
        }
    }

    bool has_document(const std::string& folder) {
        return std::ranges::any_of(document_names, [&](const char* name) { return exists(join_key(folder, name)); });
    }

    HttpService& http_;
    std::atomic<bool> speaks_webdav_ = false;
    std::atomic<int> listing_refusal_ = 0;  ///< the status with which the host refused PROPFIND itself
};

}  // namespace
}  // namespace h5zarr::remote

std::shared_ptr<h5zarr::Store> h5zarr::open_http_store(const Url& url, const Options& options) {
    return std::make_shared<remote::HttpStore>(url, std::make_shared<remote::HttpService>(url, options));
}
