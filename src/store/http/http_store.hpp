#pragma once

#include <memory>

#include "base/options.hpp"
#include "store/store.hpp"
#include "store/url.hpp"

namespace h5zarr {

/// A store on a web server. Any server can be read; writing needs PUT and DELETE, and listing and moving need WebDAV.
std::shared_ptr<Store> open_http_store(const Url& url, const Options& options);

}  // namespace h5zarr
