#pragma once

#include <exception>
#include <map>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace h5zarr::remote {

/// HTTP's statuses, as far as we tell them apart.
namespace status {
inline constexpr int ok = 200, partial_content = 206, multi_status = 207;
inline constexpr int moved = 301, found = 302, see_other = 303, temporary_redirect = 307, permanent_redirect = 308;
inline constexpr int bad_request = 400, unauthorized = 401, forbidden = 403, not_found = 404, not_allowed = 405;
inline constexpr int request_timeout = 408, conflict = 409, precondition_failed = 412, bad_range = 416;
inline constexpr int locked = 423, too_many_requests = 429, server_error = 500, not_implemented = 501;
inline constexpr int bad_gateway = 502, unavailable = 503, gateway_timeout = 504;
}  // namespace status

/// What a store asks of its service.
struct Request {
    std::string method = "GET";
    /// The key, not yet encoded, or a folder with a trailing slash; and the part of the answer to keep.
    Get target;
    std::string query;  ///< encoded; an S3 request with a query goes to the bucket
    std::vector<std::string> headers;
    std::shared_ptr<const Buffer> owned_body;
    ByteView body;  ///< in `owned_body`, or in memory that outlives the request

    void own_body(Buffer bytes) {
        owned_body = std::make_shared<Buffer>(std::move(bytes));
        body = owned_body->view();
    }
};

/// Where one attempt at a request goes, and the secrets that go with it.
struct Route {
    std::string url;
    std::vector<std::string> headers;
    std::string user;
    std::string password;
    std::string signing_region;  ///< not empty: sign for S3 with the two above
    std::string ca_file;
    std::string ca_folder;
};

struct Response {
    int status = 0;
    std::map<std::string, std::string> headers;  ///< by name in lower case
    Buffer body;
    std::uint64_t total_size = 0;
    std::string location;  ///< of a redirect, made absolute

    /// Why there is no whole answer. The status is then 0.
    std::exception_ptr error;
    bool error_is_transient = false;
    /// An earlier attempt failed, and may have taken effect all the same.
    bool was_retried = false;

    [[nodiscard]] bool succeeded() const { return status / 100 == 2 && status != status::multi_status; }
    [[nodiscard]] bool is(std::initializer_list<int> statuses) const;
    /// Empty where it is absent.
    [[nodiscard]] std::string header(const std::string& name) const;
};

/// "GET 'a/c/0'", which is how a message starts.
std::string describe(const Request& request);

/// The value of the first of these environment variables that is not empty; or "".
std::string environment(std::initializer_list<const char*> names);

/// A route with only the certificate authorities that the usual variables name.
Route trusted_authorities();

/// Throws, without showing it, where a value would break out of its header. `source` says where it came from.
void check_header_value(const std::string& value, const std::string& source);

}  // namespace h5zarr::remote
