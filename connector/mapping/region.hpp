#pragma once

#include "base/json.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

/// The selection of a region reference, as JSON.
Json region_to_json(hid_t space);
/// Selects that region in `space`.
void select_region(hid_t space, const Json& region);

}  // namespace h5zarr
