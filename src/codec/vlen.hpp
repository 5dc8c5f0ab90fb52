// The packed form of variable-length values, which `vlen-utf8` and `vlen-bytes` store: their number, then each
// value after its length. Both are 32-bit and little-endian.
#pragma once

#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/shape.hpp"

namespace h5zarr {

Buffer pack_values(std::span<const std::string_view> values);

/// Views into `packed`. Throws unless it holds exactly `count` values.
std::vector<std::string_view> unpack_values(ByteView packed, Index count);

/// Throws where `start`, which more bytes follow, cannot begin `count` values. This stops a decompressor early.
void check_start_of_packed(ByteView start, Index count);

}  // namespace h5zarr
