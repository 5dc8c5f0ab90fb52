#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/error.hpp"

namespace h5zarr {

using Index = std::uint64_t;
/// One length for each dimension; none for a scalar.
using Shape = std::vector<Index>;
/// A chunk's position on its grid.
using ChunkIndex = std::vector<Index>;

inline constexpr std::size_t max_rank = 32;

inline Index checked_product(Index a, Index b) {
    Index product = 0;
    if (__builtin_mul_overflow(a, b, &product)) fail(Fault::unsupported, "a size of ", a, " x ", b, " overflows");
    return product;
}

/// The number of elements in a shape. Throws where that overflows.
inline Index volume(std::span<const Index> shape) {
    Index count = 1;
    for (const Index length : shape) count = checked_product(count, length);
    return count;
}

}  // namespace h5zarr
