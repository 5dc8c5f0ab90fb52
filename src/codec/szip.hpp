#pragma once

#include "base/shape.hpp"

namespace h5zarr {

/// szip's pixels per scanline, which its stream does not record. HDF5 takes `row` from the chunk's last dimension,
/// and NCZarr from the array's.
Index szip_scanline(Index row, Index chunk_elements, Index pixels_per_block);

}  // namespace h5zarr
