#pragma once

#include "hdf5/id.hpp"

namespace h5zarr {

/// Native HDF5 opens the sources of an ordinary file's virtual dataset past the connector. It takes a store for a
/// missing source, and gives fill values. These callbacks are the given ones, but fail such a read, and the question
/// for an extent that depends on a store.
H5VL_dataset_class_t refusing_stores_as_sources(H5VL_dataset_class_t callbacks);

}  // namespace h5zarr
