#pragma once

// Between Zarr's dimension names and HDF5's dimension scales and labels. implied_scales.cpp shows other tools' names
// to HDF5; dimension_names.cpp derives names from what HDF5 programs write.

#include "mirror/mirror.hpp"

namespace h5zarr {

inline constexpr const char* labels_attribute = "DIMENSION_LABELS";

/// Whether another tool has named a dataset's dimensions, as far as its own document tells.
bool has_foreign_names(File& file, const Node& dataset);
/// Finds out whether a linked dataset's note is a copy, or names scales that another tool has since changed. Its
/// dimensions are then stale, and its names foreign. Call it before the attributes are loaded.
void detect_copied_dimensions(Mirror& mirror, Node& node);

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
