// v3's spelling of types. It has no byte order, which the `bytes` codec gives.
#pragma once

#include "base/json.hpp"
#include "codec/data_type.hpp"

namespace h5zarr {

/// The type is little-endian.
DataType parse_v3_type(const Json& data_type);
/// Throws Fault::unsupported for a structure with padding, sub-arrays or big-endian fields.
Json v3_type_to_json(const DataType& type);

}  // namespace h5zarr
