#include "array/outer_region.hpp"

#include <algorithm>
#include <cstring>

namespace h5zarr {

bool OuterRegion::contains(IndexView cell, const Shape& edges) const {
    for (std::size_t d = 0; d < cell.size(); ++d) {
        if (start(d) == 0 || cell[d] > (start(d) - 1) / edges[d]) return true;
    }
    return false;
}

bool OuterRegion::meets(IndexView cell, const Shape& edges) const {
    for (std::size_t d = 0; d < cell.size(); ++d) {
        if (cell[d] >= start(d) / edges[d]) return true;
    }
    return false;
}

void OuterRegion::for_each_box(IndexView chunk, const Shape& edges, LatticeVisitor visit) const {
    const Coordinates strides = packed_strides(edges);
    for (std::size_t d = 0; d < edges.size(); ++d) {
        const Index inside = start(d) - std::min(start(d), chunk[d] * edges[d]);
        if (inside >= edges[d]) continue;
        Lattice box(inside * strides[d], 0);
        for (std::size_t k = 0; k < edges.size(); ++k) box.nest({edges[k] - (k == d ? inside : 0), strides[k], 0});
        visit(box);
    }
}

bool is_same_run(const Layout& layout, const Chunk& a, const Chunk& b, Index first, Index count) {
    if (!a.values.empty()) {
        return std::ranges::equal(std::span(a.values).subspan(first, count), std::span(b.values).subspan(first, count));
    }
    const std::size_t size = layout.element_size();
    return std::memcmp(a.data() + first * size, b.data() + first * size, count * size) == 0;
}

bool FillTest::is_unwritten(Index first, Index count) {
    if (!chunk_.values.empty()) {
        return std::ranges::all_of(std::span(chunk_.values).subspan(first, count),
                                   [&](const std::string& value) { return value == layout_.metadata().fill; });
    }
    // A run that equals itself, shifted by one element, is its first element repeated.
    const std::size_t size = layout_.element_size();
    const std::byte* run = chunk_.data() + first * size;
    if (std::memcmp(run, layout_.fill_element(), size) == 0 && std::memcmp(run, run + size, (count - 1) * size) == 0) {
        return true;
    }
    if (!blank_) blank_ = layout_.decode(index_, layout_.encode(index_, layout_.decode(index_, std::nullopt)).view());
    return is_same_run(layout_, chunk_, *blank_, first, count);
}

}  // namespace h5zarr
