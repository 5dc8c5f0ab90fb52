#pragma once

#include <memory>
#include <string>

#include "store/store.hpp"

namespace h5zarr {

/// A store in a zip file, at its top or under one folder. It is empty where the file is absent.
std::shared_ptr<ReadableStore> open_zip_store(const std::string& path);

}  // namespace h5zarr
