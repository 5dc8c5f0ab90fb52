#pragma once

// Reads a loaded node again, after the store was reopened or the program asked for a refresh.

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Shows what other writers have changed in a node. Returns false if it was deleted or replaced, and so has been
/// dropped from memory. Throws instead if such a node is still in use.
bool refresh_node(Mirror& mirror, Node& node);

}  // namespace h5zarr
