#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

/// Answers one of the native connector's calls about the chunks of a Zarr array, and refuses any other.
herr_t chunk_call(Handle& handle, int operation, H5VL_native_dataset_optional_args_t* args);

}  // namespace h5zarr
