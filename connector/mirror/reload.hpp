#pragma once

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Makes the tree and the mirror agree with the store again, after a change that failed with Fault::partial.
void reload_doubtful_links(Mirror& mirror);

}  // namespace h5zarr
