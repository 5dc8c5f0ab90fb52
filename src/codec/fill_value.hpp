#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "codec/data_type.hpp"

namespace h5zarr {

/// The JSON spelling of one element as a fill value, and back. Reading takes the spellings of either format, and
/// null for zero, and gives a `compact_fill`.
Json fill_to_json(const DataType& type, std::string_view fill, int format);
std::string fill_from_json(const DataType& type, const Json& value, int format);

/// A fill value as it is kept: a large element lacks the zeros at its end, so that listing arrays takes little memory.
std::string compact_fill(const DataType& type, std::string fill);
/// The zeros that an empty one stands for. They last as long as the process, and all arrays share them.
const std::byte* zero_element(std::size_t size);

}  // namespace h5zarr
