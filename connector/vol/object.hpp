#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

/// H5Oflush and H5Orefresh on an object in a store, and their twins for each kind of object.
void flush_object(Handle& handle);
void refresh_object(Handle& handle);

/// Runs a test for a link or object, to which a missing file on the way means "no".
herr_t answer_exists(bool& exists, const std::function<void()>& test);

}  // namespace h5zarr
