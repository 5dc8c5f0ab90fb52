// NumPy's spelling of types, which v2 and the settings of numcodecs' filters use.
#pragma once

#include "base/json.hpp"
#include "codec/data_type.hpp"

namespace h5zarr {

inline constexpr std::size_t max_element_bytes = std::size_t{256} << 20U;
inline constexpr int max_type_nesting = 32;

/// A NumPy type as v2 spells it, such as "<f4", or by name, such as "float32". "|O" gives variable-length bytes.
DataType parse_numpy_type(const Json& dtype);
Json numpy_type_to_json(const DataType& type);

/// A type of a fixed size, and a structure of packed fields. Both throw where there can be no such type.
DataType sized_type(Kind kind, Index size);
DataType structure_of(std::vector<Field> fields);
/// A datetime or timedelta. Throws on a unit that NumPy lacks.
DataType time_type(Kind kind, std::string unit, Index scale);

}  // namespace h5zarr
