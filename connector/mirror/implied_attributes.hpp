#pragma once

// The attributes through which HDF5 programs see the scales of implied_scales.hpp. They are never stored.

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Adds the attributes that tie a dataset with foreign names to its scales, or make it one.
void add_implied_attributes(Mirror& mirror, Node& node, hid_t object);
/// Where scales are implied, labels are there when asked for by name but are not listed: h5netcdf would show them
/// as an attribute of the variable.
void show_implied_labels(Mirror& mirror, Node& node, bool show);

}  // namespace h5zarr
