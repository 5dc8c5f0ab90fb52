#pragma once

// Between Zarr's dimension names and HDF5's dimension scales and labels. implied_scales.cpp shows other tools' names
// to HDF5; dimension_names.cpp derives names from what HDF5 programs write.

#include "mirror/mirror.hpp"

namespace h5zarr {

inline constexpr const char* labels_attribute = "DIMENSION_LABELS";
/// How netCDF-4's NAME begins for a dimension that has no variable.
inline constexpr std::string_view dimension_only_name = "This is a netCDF dimension but not a netCDF variable.";

/// Whether another tool has renamed a dataset's dimensions, or copied its note to another store.
bool has_stale_dimensions(File& file, const Node& node);
bool has_foreign_names(File& file, const Node& dataset);

/// Whether listing a group could add dimension-only scales to it.
bool may_imply_scales(const Node& group);
/// Completes a group, unless its host cannot list it.
void try_completing(Mirror& mirror, Node& group);
/// Decides which names in a complete group have a scale, and adds the scales that no array stands for.
void add_implied_scales(Mirror& mirror, Node& group);
/// Adds the attributes that tie a dataset with foreign names to its scales, or make it one.
void add_implied_attributes(Mirror& mirror, Node& node, hid_t object);
/// Where scales are implied, labels are there when asked for by name but are not listed: h5netcdf would show them
/// as an attribute of the variable.
void show_implied_labels(Mirror& mirror, Node& node, bool show);

/// Whether an attribute bears on a dataset's dimension names.
bool names_dimensions(const std::string& attribute);
/// Works out the names of the unsaved datasets, and of their siblings as far as that changes them.
void update_dimension_names(Mirror& mirror);

}  // namespace h5zarr
