#pragma once

#include "codec/data_type.hpp"
#include "select/copy.hpp"

namespace h5zarr {

/// Moves elements between two types. Throws unless `can_convert`. An element of variable length is a std::string.
Mover mover_between(const DataType& from, const DataType& to);

}  // namespace h5zarr
