#pragma once

// A pointer file is a tiny HDF5 file whose root attribute `h5zarr_store` holds a store's path or URL. It opens as
// that store, for programs such as netCDF-C that insist on a regular file.

#include <optional>
#include <string>

namespace h5zarr {

/// The store that a file points to; nothing if it is no pointer file.
std::optional<std::string> read_pointer(const std::string& path);

void write_pointer(const std::string& path, const std::string& store);

}  // namespace h5zarr
