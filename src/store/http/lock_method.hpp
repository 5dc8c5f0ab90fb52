#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "store/http/http_service.hpp"

namespace h5zarr::remote {

/// One way to lock a store on a web server. Only one thread calls at a time.
class LockMethod {
public:
    virtual ~LockMethod() = default;
    /// False where the server does not offer this way. Throws where another writer has the lock.
    virtual bool acquire() = 0;
    /// Starts a new term. False where another writer has had the lock since we took it.
    virtual bool renew(bool has_lapsed) = 0;
    virtual void release() = 0;
    /// How long the lock lasts after a renewal.
    [[nodiscard]] virtual std::chrono::seconds term() const = 0;
    /// What a request needs in order to delete the folder that holds the lock.
    [[nodiscard]] virtual std::vector<std::string> headers_to_delete() const { return {}; }
};

/// The lock's name in the store's root.
inline std::string lock_key() { return concat(writer_prefix, "lock"); }

/// The shortest term leaves room for a server that counts whole seconds.
inline constexpr std::chrono::seconds shortest_lock_term{4};
inline constexpr std::chrono::seconds longest_lock_term{30};

/// WebDAV's LOCK, on one file.
std::unique_ptr<LockMethod> make_dav_lock(HttpService& http, std::chrono::seconds term);

/// What only one of several writers can make: a folder, by MKCOL; or a file, by a conditional put.
enum class Claim : std::uint8_t { folder, file };
std::unique_ptr<LockMethod> make_claim_lock(HttpService& http, std::chrono::seconds term, Claim claim);

/// Whether a request failed for a reason that may pass, which says nothing of the locks that the server offers.
inline bool is_transient_failure(const Response& response) { return response.error || response.has_transient_status(); }

[[noreturn]] inline void fail_locked() {
    fail(Fault::denied, "another writer has the store open, and a WebDAV server takes one at a time. A killed ",
         "writer's lock ends by itself, after its timeout");
}

/// A lock's file as it is now; nothing where it is absent.
inline std::optional<Response> read_lock_file(HttpService& http, const std::string& key, bool is_urgent) {
    constexpr std::uint64_t size_limit = 4096;
    const Request request{.target = Get{.key = key, .size_limit = size_limit},
                          .headers = {"Cache-Control: no-cache"},
                          .is_urgent = is_urgent};
    Response response = http.exchange(request);
    if (http.is_absent(response)) return std::nullopt;
    http.require(request, response);
    return response;
}

}  // namespace h5zarr::remote
