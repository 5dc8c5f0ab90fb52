#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace h5zarr::remote {

/// HTTP's statuses, as far as we tell them apart.
namespace status {
inline constexpr int ok = 200, partial_content = 206, multi_status = 207;
inline constexpr int moved = 301, found = 302, see_other = 303, temporary_redirect = 307, permanent_redirect = 308;
inline constexpr int bad_request = 400, unauthorized = 401, forbidden = 403, not_found = 404, not_allowed = 405;
inline constexpr int request_timeout = 408, conflict = 409, precondition_failed = 412, too_large = 413;
inline constexpr int bad_range = 416;
inline constexpr int locked = 423, too_many_requests = 429, server_error = 500, not_implemented = 501;
inline constexpr int bad_gateway = 502, unavailable = 503, gateway_timeout = 504;
}  // namespace status

/// What a store asks of its service.
struct Request {
    std::string method = "GET";
    /// The key, not yet encoded, or a folder with a trailing slash; and the part of the answer to keep.
    Get target;
    std::string query;           ///< encoded
    bool is_for_bucket = false;  ///< it goes to the bucket itself, and the key is only for messages
    bool is_anonymous = false;   ///< it goes without the credentials that the service could get
    std::vector<std::string> headers;
    Rope body;
    /// Who cuts the target's range out of the value. With `server_only`, a large whole value is not downloaded.
    enum class CutBy : std::uint8_t { either, server_only, client } cut_by = CutBy::either;
    int final_status = 0;  ///< a status that is not retried this time
    /// For a request that renews or releases a lock or a lease: it goes ahead of queued requests, and times out sooner.
    bool is_urgent = false;

    [[nodiscard]] bool only_reads() const {
        return method == "GET" || method == "HEAD" || method == "PROPFIND" || method == "OPTIONS";
    }
};

/// Where one attempt at a request goes, and the secrets that go with it.
struct Route {
    std::string url;
    std::vector<std::string> headers;
    std::string user;
    std::string password;
    std::string signing_scope;  ///< "region:service", to sign for AWS with the two above
    std::string ca_file;
    std::string ca_folder;
    bool decompresses = false;       ///< whether a Content-Encoding is expected to be a compression
    std::function<bool()> may_send;  ///< if set, asked before each part of the request goes out
};

struct Response {
    int status = 0;
    std::map<std::string, std::string> headers;  ///< by name in lower case
    Buffer body;
    std::optional<std::uint64_t> total_size;  ///< of the value, where the server tells it
    std::string location;                     ///< of a redirect, made absolute
    bool is_unread = false;                   ///< the body is a large whole value, which `cut_by` refuses
    bool has_unexpected_encoding = false;     ///< so only the headers were read
    unsigned credentials_number = 0;          ///< rises each time that the service takes new credentials

    /// Why there is no whole answer. The status is then 0.
    std::exception_ptr error;
    bool error_is_transient = false;
    /// An earlier attempt failed, and may have taken effect all the same.
    bool was_retried = false;

    [[nodiscard]] bool succeeded() const { return status / 100 == 2 && status != status::multi_status; }
    [[nodiscard]] bool is(std::initializer_list<int> statuses) const;
    /// Empty where it is absent.
    [[nodiscard]] std::string header(const std::string& name) const;
    /// Whether the Content-Encoding names a compression. Objects are often stored with others, such as "utf-8".
    [[nodiscard]] bool is_compressed() const;
    /// The time since the key last changed, by the server's own clock; nothing where it does not tell.
    [[nodiscard]] std::optional<std::chrono::seconds> age() const;
    [[nodiscard]] bool has_transient_status() const {
        return is({status::request_timeout, status::too_many_requests, status::server_error, status::bad_gateway,
                   status::unavailable, status::gateway_timeout});
    }
    [[nodiscard]] bool may_refuse_credentials() const {
        return is({status::bad_request, status::unauthorized, status::forbidden});
    }
    /// Whether a write that got this may have taken effect, though it is no success.
    [[nodiscard]] bool may_have_taken_effect() const { return error || was_retried || status >= status::server_error; }
};

/// What the names start with that a writer keeps beside a store's own keys: locks, leases, heartbeats and scratch
/// keys. No member's key starts so, and listings hide them.
inline constexpr const char* writer_prefix = "_hdf5-writer.";

/// Whether a listing hides this path, as a writer's key or as a folder of leases.
bool is_writer_path(std::string_view path, bool is_folder);

/// Sixteen hexadecimal digits that no other call, in any process, returns.
std::string random_token();

/// The number that text starts with.
std::optional<std::uint64_t> leading_number(std::string_view text);

/// "GET 'a/c/0'", which is how a message starts.
std::string describe(const Request& request);

/// The value of the first of these environment variables that is not empty; or "".
std::string environment(std::initializer_list<const char*> names);

/// Whether a setting says yes, true or 1, in any letter case.
bool is_true(std::string_view setting);

/// The text of a file that holds a token, without the blanks around it. `source` says what named the file.
std::string read_token_file(const std::string& path, const std::string& source);

/// A route with only the certificate authorities that the usual variables name.
Route trusted_authorities();

/// Throws, without showing it, where a value would break out of its header. `source` says where it came from.
void check_header_value(const std::string& value, const std::string& source);

}  // namespace h5zarr::remote
