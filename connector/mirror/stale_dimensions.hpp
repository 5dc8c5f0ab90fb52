#pragma once

// xarray copies a variable's attributes, our note among them, to whatever it derives from the variable: a subset, a
// renamed or transposed one, a result of arithmetic. Zarr's dimension names are then true, and the scales and labels in
// the note are stale. This file detects that.

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Loads the node with an id in the link table; null if it is gone. Loading a group checks its datasets' scales, which
/// loads those scales in turn: this callback, `find_by_id` of load.hpp, is that recursion.
using NodeLoader = Node* (*)(Mirror & mirror, const std::string& id);

/// Whether another tool has named a dataset's dimensions, as far as its own document tells.
bool has_foreign_names(File& file, const Node& dataset);
/// Sets a linked dataset's `has_stale_dimensions` and `has_foreign_names` if its note is a copy, or names scales that
/// another tool has since changed. Call it before the attributes are loaded.
void detect_stale_dimensions(Mirror& mirror, Node& node, NodeLoader load_node);

}  // namespace h5zarr
