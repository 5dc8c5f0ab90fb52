#pragma once

#include "hdf5/id.hpp"

namespace h5zarr {

/// H5Ocopy, where either side is in a store. Left to the native connector, it would copy the mirror's empty datasets.
/// It is made of HDF5's public calls on our own ids, so it treats stores and ordinary files alike.
void copy_object(hid_t source, hid_t destination, const char* name, hid_t ocpypl, hid_t lcpl);

}  // namespace h5zarr
