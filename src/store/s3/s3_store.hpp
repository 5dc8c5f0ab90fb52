#pragma once

#include <memory>

#include "base/options.hpp"
#include "store/store.hpp"
#include "store/url.hpp"

namespace h5zarr {

/// The store at s3://bucket/prefix, reached as the AWS_* variables and profile files say at this call.
std::shared_ptr<Store> open_s3_store(const Url& url, const Options& options);

}  // namespace h5zarr
