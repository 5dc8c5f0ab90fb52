#include "select/projection.hpp"

namespace h5zarr {
namespace {

bool is_gapless(const Span& span) { return span.count == 1 || span.stride == span.block; }

/// How many indices of a span lie less than `distance` past its start.
Index positions_within(const Span& span, Index distance) {
    if (is_gapless(span)) return std::min(distance, span.size());
    const Index blocks = distance / span.stride;
    return blocks >= span.count ? span.size() : blocks * span.block + std::min(distance % span.stride, span.block);
}

}  // namespace

Cut cut_at(const Span& span, const Axis& axis, Index position) {
    const Cell cell = axis.cell_at(index_at(span, position));
    const Index last = cell.start + std::min(cell.length - 1, ~Index{0} - 1 - cell.start);
    return {cell, position, positions_within(span, last - span.start + 1) - position};
}

Span leading_span(const Span& span, Index position, Index length) {
    if (is_gapless(span)) return {span.start + position, 1, 1, length};
    const Index start = index_at(span, position);
    const Index phase = position % span.block;
    if (phase != 0 || length < span.block) return {start, 1, 1, std::min(length, span.block - phase)};
    return {start, span.stride, length / span.block, span.block};
}

void walk_cuts(Hyperslab slab, std::span<const Cut> cuts, IndexView strides, LatticeVisitor visit) {
    const std::size_t rank = slab.size();
    Coordinates extents(rank);
    for (std::size_t d = 0; d < rank; ++d) extents[d] = cuts[d].cell.length;
    const Coordinates chunk_strides = packed_strides(extents);

    Coordinates done(rank);
    Coordinates taken(rank);
    for (bool more = true; more;) {
        Lattice lattice(0, 0);
        for (std::size_t d = 0; d < rank; ++d) {
            const Index position = cuts[d].position + done[d];
            const Span part = leading_span(slab[d], position, cuts[d].length - done[d]);
            lattice.chunk += (part.start - cuts[d].cell.start) * chunk_strides[d];
            lattice.memory += position * strides[d];
            lattice.nest({part.count, part.stride * chunk_strides[d], part.block * strides[d]});
            lattice.nest({part.block, chunk_strides[d], strides[d]});
            taken[d] = part.size();
        }
        visit(lattice);
        more = false;
        for (std::size_t d = rank; d-- > 0 && !more;) {
            done[d] += taken[d];
            more = done[d] < cuts[d].length;
            if (!more) done[d] = 0;
        }
    }
}

bool for_each_chunk(Hyperslab slab, const Grid& grid, FunctionRef<bool(IndexView, std::span<const Cut>)> visit) {
    const std::size_t rank = slab.size();
    std::array<Cut, max_rank> cuts;
    Coordinates chunk(rank);
    const auto move_to = [&](std::size_t d, Index position) {
        cuts[d] = cut_at(slab[d], grid[d], position);
        chunk[d] = cuts[d].cell.chunk;
    };
    for (std::size_t d = 0;;) {
        for (; d < rank; ++d) move_to(d, 0);
        if (!visit(chunk, {cuts.data(), rank})) return false;
        while (d > 0 && cuts[d - 1].end() == slab[d - 1].size()) --d;
        if (d == 0) return true;
        move_to(d - 1, cuts[d - 1].end());
    }
}

Coordinates memory_strides(Hyperslab slab, IndexView given, std::size_t element_size) {
    if (!given.empty() && given.size() != slab.size()) fail(Fault::other, "the memory strides have another rank");
    Coordinates strides(slab.size());
    Index packed = element_size;
    for (std::size_t d = slab.size(); d-- > 0;) {
        strides[d] = given.empty() ? packed : given[d];
        packed *= slab[d].size();
    }
    return strides;
}

}  // namespace h5zarr
