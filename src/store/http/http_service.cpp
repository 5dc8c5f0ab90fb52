#include "store/http/http_service.hpp"

#include <sstream>

#include "store/keys.hpp"

namespace h5zarr::remote {
namespace {

/// Escapes what cannot stand in a URL, and leaves the escapes that the user wrote.
std::string escape_loosely(std::string_view text) {
    std::string escaped;
    for (const char& c : text) escaped += c > ' ' && c <= '~' ? std::string(1, c) : percent_encode({&c, 1});
    return escaped;
}

void add_environment_secrets(Route& route) {
    route.user = environment({"H5ZARR_HTTP_USER"});
    route.password = environment({"H5ZARR_HTTP_PASSWORD"});
    if (const std::string token(trimmed(environment({"H5ZARR_HTTP_TOKEN"}))); !token.empty()) {
        check_header_value(token, "H5ZARR_HTTP_TOKEN");
        route.headers.push_back("Authorization: Bearer " + token);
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
        route.headers.push_back(header);
    }
}

bool lacks_folder(const Response& response) { return response.is({status::not_found, status::conflict}); }

}  // namespace

HttpService::HttpService(const Url& url, const Options& options)
    : Service(options),
      origin_(url.origin()),
      root_(concat(origin_, '/', as_prefix(escape_loosely(trimmed(url.path, "/"))))),
      query_(escape_loosely(url.query)),
      with_secrets_(trusted_authorities()) {
    if (url.host.empty()) fail(Fault::not_found, "the URL names no host");
    const std::string only_host = environment({"H5ZARR_HTTP_HOST"});
    if (only_host.empty() || Url{.scheme = url.scheme, .host = only_host}.origin() == origin_) {
        add_environment_secrets(with_secrets_);
    }
    if (url.login.empty()) return;
    const std::size_t colon = url.login.find(':');
    with_secrets_.user = percent_decode(url.login.substr(0, colon));
    with_secrets_.password = colon == std::string::npos ? "" : percent_decode(url.login.substr(colon + 1));
    std::erase_if(with_secrets_.headers,
                  [](const auto& line) { return lower_case(line).starts_with("authorization:"); });
}

Route HttpService::route(const Request& request) {
    Route route = with_secrets_;
    route.url = concat(plain_url(request.target.key), query_.empty() ? "" : "?", query_);
    return route;
}

bool HttpService::redirect(const Request& request, const Response& response, Route& route) {
    // A write follows only the redirects that keep its method: the others tend to end at a login page's "200 OK".
    const bool only_reads = request.method == "GET" || request.method == "HEAD" || request.method == "PROPFIND";
    const bool follows = response.is({status::temporary_redirect, status::permanent_redirect}) ||
                         (only_reads && response.is({status::moved, status::found, status::see_other}));
    if (!follows || response.location.empty()) return false;
    Url target = Url::parse(response.location).value_or(Url{});
    if (target.scheme != "https" && (target.scheme != "http" || route.url.starts_with("https"))) {
        fail(Fault::denied, describe(request), " was redirected to a URL that is not ",
             route.url.starts_with("https") ? "https" : "http or https");
    }
    // Once a request has left the origin, another host chooses its path, so it does not get the secrets back.
    if (target.origin() != origin_ || !route.url.starts_with(origin_ + '/')) {
        route = {.ca_file = route.ca_file, .ca_folder = route.ca_folder};
    } else if (target.query.empty() && route.url.ends_with('?' + query_)) {
        target.query = query_;
    }
    route.url = target.text();
    return true;
}

bool HttpService::is_transient(const Request& request, const Response& response) const {
    return response.status == status::locked || Service::is_transient(request, response);
}

std::string HttpService::explain(const Response& response) const {
    if (response.status == status::unauthorized) {
        return " (unauthorized: check H5ZARR_HTTP_TOKEN, or H5ZARR_HTTP_USER and H5ZARR_HTTP_PASSWORD)";
    }
    if (response.is({status::not_allowed, status::not_implemented})) return " (the host does not allow this method)";
    return response.status == status::forbidden ? " (forbidden)" : "";
}

void HttpService::send(Request request, Done done) {
    if (request.method != "PUT") {
        Service::send(std::move(request), std::move(done));
        return;
    }
    // `this` lives on in each request that is in flight.
    Service::send(request, [this, request, done = std::move(done)](Response response) {
        if (!lacks_folder(response)) return done(std::move(response));
        make_folder(parent_of(request.target.key), [this, request, done](const Response& made) {
            if (!lacks_folder(made)) return Service::send(request, done);
            const Error error(Fault::not_found, describe(request) +
                                                    " failed: the store's parent folder does not exist, "
                                                    "or the host takes no uploads");
            done({.error = std::make_exception_ptr(error)});
        });
    });
}

void HttpService::make_folder(const std::string& folder, Done done) {
    const Request request{.method = "MKCOL", .target = Get{as_prefix(folder)}};
    Service::send(request, [this, folder, request, done = std::move(done)](Response response) {
        if (!lacks_folder(response) || folder.empty()) return done(std::move(response));
        make_folder(parent_of(folder), [this, request, done](Response made) {
            if (lacks_folder(made)) return done(std::move(made));
            Service::send(request, done);
        });
    });
}

}  // namespace h5zarr::remote
