#include "store/http/credentials.hpp"

#include <set>
#include <sstream>

#include "base/error.hpp"
#include "store/remote/fork_mutex.hpp"

namespace h5zarr::remote {
namespace {

/// The origins that the program itself has opened. A forked child inherits them.
struct OpenedOrigins {
    std::set<std::string> trusted GUARDED_BY(fork_mutex());
    std::map<std::size_t, std::set<std::string>> by_credentials
        GUARDED_BY(fork_mutex());  ///< by a hash of what they were opened with
};

OpenedOrigins& opened_origins() {
    static auto* const origins = new OpenedOrigins;  // leaked, for writes at exit
    return *origins;
}

std::size_t hash_of(const Credentials& credentials) {
    std::string text = concat(credentials.user, '\n', credentials.password);
    for (const std::string& header : credentials.headers) text += '\n' + header;
    return std::hash<std::string>()(text);
}

bool is_loopback(const Url& url) {
    const std::string host = lower_case(url.host) + ':';
    return host.starts_with("127.0.0.1:") || host.starts_with("localhost:") || host.starts_with("[::1]:");
}

bool may_receive_secrets(const Url& url) {
    MutexLock lock(fork_mutex());
    const bool is_trusted = opened_origins().trusted.contains(url.origin());
    lock.unlock();
    const std::string only_host = environment({"H5ZARR_HTTP_HOST"});
    if (only_host.empty()) return is_trusted;
    if (const auto only_origin = Url::parse(only_host)) return only_origin->origin() == url.origin();
    // A file must not get the secrets sent in the clear by naming the right host with "http".
    return Url::parse(concat(url.scheme, "://", only_host)).value_or(Url{}).origin() == url.origin() &&
           (url.scheme == "https" || is_trusted || is_loopback(url));
}

Credentials credentials_in_variables() {
    Credentials credentials{environment({"H5ZARR_HTTP_USER"}), environment({"H5ZARR_HTTP_PASSWORD"}), {}};
    if (const std::string token(trimmed(environment({"H5ZARR_HTTP_TOKEN"}))); !token.empty()) {
        check_header_value(token, "H5ZARR_HTTP_TOKEN");
        credentials.headers.push_back("Authorization: Bearer " + token);
    }
    std::istringstream lines(environment({"H5ZARR_HTTP_HEADERS"}));
    for (std::string line; std::getline(lines, line);) {
        const std::string header(trimmed(line));
        if (header.empty()) continue;
        check_header_value(header, "a header in H5ZARR_HTTP_HEADERS");
        const std::size_t name_end = header.find_first_of(": \t");
        if (name_end == 0 || name_end == std::string::npos || header[name_end] != ':') {
            fail(Fault::other, "H5ZARR_HTTP_HEADERS must hold one 'Name: value' on each line");
        }
        credentials.headers.push_back(header);
    }
    return credentials;
}

Credentials with_login(Credentials credentials, const Url& url) {
    if (url.login.empty()) return credentials;
    const std::size_t colon = url.login.find(':');
    credentials.user = percent_decode(url.login.substr(0, colon));
    credentials.password = colon == std::string::npos ? "" : percent_decode(url.login.substr(colon + 1));
    std::erase_if(credentials.headers, [](const auto& line) { return lower_case(line).starts_with("authorization:"); });
    return credentials;
}

}  // namespace

void trust_origin(const std::string& origin) {
    const MutexLock lock(fork_mutex());
    opened_origins().trusted.insert(origin);
}

Credentials credentials_at_open(const Url& url) {
    if (!may_receive_secrets(url)) return with_login({}, url);
    const Credentials credentials = credentials_in_variables();
    const MutexLock lock(fork_mutex());
    opened_origins().by_credentials[hash_of(credentials)].insert(url.origin());
    return with_login(credentials, url);
}

std::optional<Credentials> renewed_credentials(const Url& url) {
    if (!may_receive_secrets(url)) return std::nullopt;
    const Credentials credentials = credentials_in_variables();
    if (credentials == Credentials{}) return std::nullopt;
    const MutexLock lock(fork_mutex());
    const auto& opened = opened_origins().by_credentials;
    const auto users = opened.find(hash_of(credentials));
    if (users != opened.end() && !users->second.contains(url.origin())) return std::nullopt;
    return with_login(credentials, url);
}

}  // namespace h5zarr::remote
