#pragma once

#include <cstddef>

#include "base/shape.hpp"

namespace h5zarr {

/// The elements from one index to the next in each dimension of an array in C order.
Shape element_strides(const Shape& shape);

/// Copies a box of `shape` between two arrays of elements that are `width` bytes wide. Strides count elements.
void copy_box(const std::byte* from, const Shape& from_strides, std::byte* to, const Shape& to_strides,
              const Shape& shape, std::size_t width);

}  // namespace h5zarr
