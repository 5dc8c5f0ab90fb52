// A hyperslab is projected onto the chunk grid one dimension at a time. Number a span's selected indices 0, 1, 2...
// and call these their positions. They ascend, so each chunk holds one range of positions, called a cut:
//
//     start 1, stride 5, count 3, block 2, on chunks of 4
//     index      0 1 2 3 | 4 5 6 7 | 8 9 10 11 | 12 13 14 15
//     position     0 1   |     2 3 |         4 |  5
//
// The next cut begins at the next position, so a chunk that a stride jumps over is never looked at. The touched
// chunks are the product of the dimensions' cuts.
#pragma once

#include "select/grid.hpp"
#include "select/lattice.hpp"
#include "select/selection.hpp"

namespace h5zarr {

/// The part of a span that lies in one chunk.
struct Cut {
    Cell cell;
    Index position;
    Index length;

    [[nodiscard]] Index end() const { return position + length; }
};

/// The index that a span selects at a position.
inline Index index_at(const Span& span, Index position) {
    if (span.count == 1) return span.start + position;
    return span.start + position / span.block * span.stride + position % span.block;
}

/// The cut that begins at a position.
Cut cut_at(const Span& span, const Axis& axis, Index position);

/// The longest span that selects the first of `length` positions from `position` on. Three of these cover any
/// range: the rest of a block, whole blocks, and the beginning of a block.
Span leading_span(const Span& span, Index position, Index length);

/// The walker: visits the lattices of the chunk where one cut of each dimension meets. `strides` are the bytes in
/// memory from one position to the next.
void walk_cuts(Hyperslab slab, std::span<const Cut> cuts, IndexView strides, LatticeVisitor visit);

/// Visits the chunks that a hyperslab touches in C order, without allocating, while `visit` returns true. Returns
/// whether it reached the end. The hyperslab is not empty.
bool for_each_chunk(Hyperslab slab, const Grid& grid, FunctionRef<bool(IndexView chunk, std::span<const Cut>)> visit);

/// `given`, or if that is empty, the strides of a hyperslab's elements packed in order.
Coordinates memory_strides(Hyperslab slab, IndexView given, std::size_t element_size);

}  // namespace h5zarr
