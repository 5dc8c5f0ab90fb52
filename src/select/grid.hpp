#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/shape.hpp"

namespace h5zarr {

using IndexView = std::span<const Index>;

/// One number for each dimension, on the stack.
class Coordinates {
public:
    explicit Coordinates(std::size_t rank) : rank_(rank) { std::fill_n(values_.begin(), rank, 0); }

    Index& operator[](std::size_t dimension) { return values_[dimension]; }
    Index operator[](std::size_t dimension) const { return values_[dimension]; }
    // NOLINTNEXTLINE(google-explicit-constructor): as a container converts to a span
    operator IndexView() const { return {values_.data(), rank_}; }
    [[nodiscard]] std::vector<Index> to_vector() const { return {values_.data(), values_.data() + rank_}; }

    /// Steps to the next position in C order in the box from `first` up to `end`. False after the last.
    bool advance(IndexView first, IndexView end);

private:
    std::size_t rank_;
    std::array<Index, max_rank> values_;
};

/// The distance from one index to the next in each dimension, where elements of size `unit` lie in C order.
Coordinates packed_strides(IndexView shape, Index unit = 1);

/// The coordinates of the element at `offset` in C order.
Coordinates unravel(Index offset, IndexView shape);

struct IndexHash {
    using is_transparent = void;
    std::size_t operator()(IndexView index) const {
        Index hash = 0;
        for (const Index value : index) {
            hash = (hash + value + 1) * 0x9e3779b97f4a7c15U;
            hash ^= hash >> 32U;
        }
        return hash;
    }
};

struct IndexEqual {
    using is_transparent = void;
    bool operator()(IndexView a, IndexView b) const {
        return std::equal(a.begin(), a.end(), b.begin(), [](Index x, Index y) { return x == y; });
    }
};

/// A map by chunk index, which can be searched with a view.
template <class Mapped>
using IndexMap = std::unordered_map<ChunkIndex, Mapped, IndexHash, IndexEqual>;

/// One chunk's stretch of one dimension.
struct Cell {
    Index chunk;
    Index start;
    Index length;
};

/// How one dimension is divided into chunks.
class Axis {
public:
    /// A rectilinear axis, with no chunks yet.
    Axis() = default;
    /// A regular axis, which has no end.
    explicit Axis(Index chunk_length) : regular_(chunk_length) {}

    /// Adds `count` chunks of one length to a rectilinear axis.
    void append(Index length, Index count);

    [[nodiscard]] Cell cell_at(Index coordinate) const {
        if (regular_ == 0) return search(coordinate, &Cell::start);
        const Index chunk = coordinate / regular_;
        return {chunk, chunk * regular_, regular_};
    }

    [[nodiscard]] Cell cell(Index chunk) const {
        return regular_ == 0 ? search(chunk, &Cell::chunk) : Cell{chunk, chunk * regular_, regular_};
    }

private:
    [[nodiscard]] Cell search(Index value, Index Cell::* field) const;

    Index regular_ = 0;
    std::vector<Cell> firsts_;  ///< the first of each series of equal chunks
    Cell end_{};
};

using Grid = std::vector<Axis>;

Grid regular_grid(IndexView chunk_shape);

/// The shape of one chunk.
Coordinates extents_of(const Grid& grid, IndexView chunk);

}  // namespace h5zarr
