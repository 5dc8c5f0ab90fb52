#pragma once

#include "tree/file.hpp"

namespace h5zarr {

/// Opens the store or ordinary file that an external link in `from` names, looking where native HDF5 looks.
/// `group` and `object` are the paths at the link's two ends, for the access list's callback.
Hid open_linked_file(const File& from, const std::string& target, const std::string& group, const std::string& object,
                     hid_t lapl);

}  // namespace h5zarr
