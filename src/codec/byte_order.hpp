#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/buffer.hpp"
#include "codec/data_type.hpp"

namespace h5zarr {

template <class T>
T with_bytes_reversed(T value) {
    auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
    std::ranges::reverse(bytes);
    return std::bit_cast<T>(bytes);
}

template <class T>
T load_scalar(const std::byte* from, std::endian order = std::endian::little) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return order == std::endian::native ? value : with_bytes_reversed(value);
}

template <class T>
void store_scalar(std::byte* to, T value, std::endian order = std::endian::little) {
    if (order != std::endian::native) value = with_bytes_reversed(value);
    std::memcpy(to, &value, sizeof value);
}

/// The width of the units whose bytes a change of order reverses; 1 where order means nothing.
std::size_t ordered_width(const DataType& type);

/// The same type in another byte order, fields included.
DataType in_order(DataType type, std::endian order);

/// Rewrites elements of `type` as elements of `in_order(type, order)`.
void reorder_elements(ByteSpan elements, const DataType& type, std::endian order);

}  // namespace h5zarr
