#include "codec/strided.hpp"

#include <algorithm>
#include <cstring>

namespace h5zarr {
namespace {

struct BoxAxis {
    std::size_t length = 1;
    std::size_t from = 0;  ///< strides, in bytes
    std::size_t to = 0;
};

/// Copies a plane in tiles, so that both sides stay in the cache however they are laid out.
template <class Width>
void copy_tiles(const std::byte* __restrict from, std::byte* __restrict to, BoxAxis rows, BoxAxis columns,
                Width width) {
    constexpr std::size_t tile = 16;
    for (std::size_t top = 0; top < rows.length; top += tile) {
        const std::size_t bottom = std::min(top + tile, rows.length);
        for (std::size_t left = 0; left < columns.length; left += tile) {
            const std::size_t right = std::min(left + tile, columns.length);
            for (std::size_t r = top; r < bottom; ++r) {
                for (std::size_t c = left; c < right; ++c) {
                    std::memcpy(to + r * rows.to + c * columns.to, from + r * rows.from + c * columns.from, width);
                }
            }
        }
    }
}

/// The last two axes form the plane.
void copy_axes(const std::byte* from, std::byte* to, std::span<const BoxAxis> axes, std::size_t width) {
    if (axes.size() > 2) {
        for (std::size_t i = 0; i < axes[0].length; ++i) {
            copy_axes(from + i * axes[0].from, to + i * axes[0].to, axes.subspan(1), width);
        }
    } else if (width == 1) {
        copy_tiles(from, to, axes[0], axes[1], std::integral_constant<std::size_t, 1>());
    } else if (width == 2) {
        copy_tiles(from, to, axes[0], axes[1], std::integral_constant<std::size_t, 2>());
    } else if (width == 4) {
        copy_tiles(from, to, axes[0], axes[1], std::integral_constant<std::size_t, 4>());
    } else if (width == 8) {
        copy_tiles(from, to, axes[0], axes[1], std::integral_constant<std::size_t, 8>());
    } else {
        copy_tiles(from, to, axes[0], axes[1], width);
    }
}

}  // namespace

Shape element_strides(const Shape& shape) {
    Shape strides(shape.size(), 1);
    for (std::size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
    return strides;
}

void copy_box(const std::byte* from, const Shape& from_strides, std::byte* to, const Shape& to_strides,
              const Shape& shape, std::size_t width) {
    std::vector<BoxAxis> axes(2);
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] != 1) axes.push_back({shape[d], from_strides[d] * width, to_strides[d] * width});
    }
    // What is contiguous on both sides becomes one wide element.
    for (; axes.size() > 2 && axes.back().from == width && axes.back().to == width; axes.pop_back()) {
        width *= axes.back().length;
    }
    // The plane pairs the axis that is written fastest with the other that is read fastest.
    if (axes.size() > 3) {
        std::iter_swap(std::ranges::min_element(axes.begin() + 2, axes.end() - 1, {}, &BoxAxis::from), axes.end() - 2);
    }
    copy_axes(from, to, axes, width);
}

}  // namespace h5zarr
