#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

/// H5Oflush and H5Orefresh on an object in a store, and their twins for each kind of object.
void flush_object(Handle& handle);
void refresh_object(Handle& handle);

}  // namespace h5zarr
