#include "select/grid.hpp"

namespace h5zarr {

bool Coordinates::advance(IndexView first, IndexView end) {
    for (std::size_t d = rank_; d-- > 0;) {
        if (++values_[d] < end[d]) return true;
        values_[d] = first[d];
    }
    return false;
}

Coordinates packed_strides(IndexView shape, Index unit) {
    Coordinates strides(shape.size());
    for (std::size_t d = shape.size(); d-- > 0;) {
        strides[d] = unit;
        unit *= shape[d];
    }
    return strides;
}

Coordinates unravel(Index offset, IndexView shape) {
    Coordinates at(shape.size());
    for (std::size_t d = shape.size(); d-- > 1;) {
        at[d] = offset % shape[d];
        offset /= shape[d];
    }
    if (!shape.empty()) at[0] = offset;
    return at;
}

void Axis::append(Index length, Index count) {
    if (length == 0 || count == 0) return;
    firsts_.push_back({end_.chunk, end_.start, length});
    end_.chunk += count;
    if (__builtin_add_overflow(end_.start, checked_product(length, count), &end_.start)) {
        fail(Fault::damaged, "the edges of the chunk grid overflow");
    }
}

Cell Axis::search(Index value, Index Cell::* field) const {
    if (value >= end_.*field) fail(Fault::damaged, "the edges of the chunk grid end before the array does");
    const Cell& first = *std::prev(std::ranges::upper_bound(firsts_, value, {}, field));
    const Index passed = field == &Cell::chunk ? value - first.chunk : (value - first.start) / first.length;
    return {first.chunk + passed, first.start + passed * first.length, first.length};
}

Grid regular_grid(IndexView chunk_shape) { return Grid(chunk_shape.begin(), chunk_shape.end()); }

Coordinates extents_of(const Grid& grid, IndexView chunk) {
    Coordinates extents(grid.size());
    for (std::size_t d = 0; d < grid.size(); ++d) extents[d] = grid[d].cell(chunk[d]).length;
    return extents;
}

}  // namespace h5zarr
