#pragma once

#include <memory>
#include <vector>

#include "base/buffer.hpp"

namespace h5zarr {

/// A value in pieces, so that a shard is stored from its chunks and is never joined in memory.
///
/// A piece that is given as a view must outlive the rope. One that is given as a buffer belongs to the rope, its copies
/// and its slices together.
class Rope {
public:
    Rope() = default;
    // NOLINTBEGIN(google-explicit-constructor): most values are one piece
    Rope(ByteView bytes) { append(bytes); }
    Rope(Buffer bytes) { append(std::move(bytes)); }
    // NOLINTEND(google-explicit-constructor)

    void append(ByteView bytes);
    void append(Buffer bytes);
    /// Takes over a buffer that pieces point into.
    void keep(Buffer owner);

    [[nodiscard]] std::size_t size() const { return ends_.empty() ? 0 : ends_.back(); }
    [[nodiscard]] bool empty() const { return ends_.empty(); }
    /// In order. None is empty.
    [[nodiscard]] std::span<const ByteView> pieces() const { return pieces_; }
    /// At most `size` bytes, from `offset` on.
    [[nodiscard]] Rope slice(std::size_t offset, std::size_t size) const;
    /// `out` must have room for all of it.
    void copy_to(std::byte* out) const;
    [[nodiscard]] Buffer joined() const;
    [[nodiscard]] bool equals(ByteView bytes) const;

private:
    std::vector<ByteView> pieces_;
    std::vector<std::size_t> ends_;  ///< where each piece ends in the value
    std::shared_ptr<std::vector<Buffer>> owners_;
};

}  // namespace h5zarr
