#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/url.hpp"

namespace h5zarr::remote {

/// The secrets that go with each request to one origin.
struct Credentials {
    std::string user;
    std::string password;
    std::vector<std::string> headers;

    bool operator==(const Credentials&) const = default;
};

/// Records that the program itself named this origin. A forked child inherits that.
void trust_origin(const std::string& origin);

/// The URL's own login; and what the H5ZARR_HTTP_* variables hold, if H5ZARR_HTTP_HOST names the URL's host, or if
/// that is unset and the origin is trusted.
Credentials credentials_at_open(const Url& url);

/// The same, for a store that is open. Nothing where the variables are of no use, or were set for another origin.
std::optional<Credentials> renewed_credentials(const Url& url);

}  // namespace h5zarr::remote
