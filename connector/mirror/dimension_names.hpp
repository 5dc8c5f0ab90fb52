#pragma once

// Derives Zarr's dimension names from the scales and labels that HDF5 programs write.

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Works out the names of the unsaved datasets, and of their siblings as far as that changes them.
void update_dimension_names(Mirror& mirror);

}  // namespace h5zarr
