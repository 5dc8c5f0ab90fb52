#pragma once

// A node's attributes enter the mirror together, at their first use. Loading them late keeps a reference in one from
// pulling in the whole store.

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Does nothing if they are loaded.
void load_attributes(Mirror& mirror, Node& node);

}  // namespace h5zarr
