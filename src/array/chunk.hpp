#pragma once

#include <string>
#include <vector>

#include "base/buffer.hpp"

namespace h5zarr {

/// A decoded chunk: bytes, or one string for each element of variable length. A Mover copies either kind.
struct Chunk {
    Buffer bytes;
    std::vector<std::string> values;

    [[nodiscard]] std::byte* data() {
        return values.empty() ? bytes.data() : reinterpret_cast<std::byte*>(values.data());
    }
    [[nodiscard]] const std::byte* data() const {
        return values.empty() ? bytes.data() : reinterpret_cast<const std::byte*>(values.data());
    }

    /// The memory that it holds.
    [[nodiscard]] std::size_t weight() const {
        std::size_t total = bytes.size();
        for (const std::string& value : values) total += sizeof(std::string) + value.size();
        return total;
    }
};

/// What it costs to keep track of anything in the cache, beside its contents.
inline constexpr std::size_t entry_overhead = 256;

}  // namespace h5zarr
