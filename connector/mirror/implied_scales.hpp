#pragma once

// Zarr only names dimensions, while netCDF-4 programs look for dimension scales. This file decides which scales the
// names of another tool's arrays imply; implied_attributes.hpp shows them to HDF5.

#include "mirror/stale_dimensions.hpp"

namespace h5zarr {

/// Whether listing a group could add dimension-only scales to it.
bool may_imply_scales(const Node& group);
/// Decides which names in a complete group have a scale, and adds the scales that no array stands for.
void add_implied_scales(Mirror& mirror, Node& group, NodeLoader load_node);

/// The names of a dataset's dimensions as HDF5 sees them: NCZarr's scalar has one in the store, and none here.
std::span<const std::optional<std::string>> dimension_names_of(const Node& node);
/// Whether a dataset is netCDF-4's scale for a dimension that has no variable, and so has no values of its own.
bool is_dimension_only_scale(const Node& node);

}  // namespace h5zarr
