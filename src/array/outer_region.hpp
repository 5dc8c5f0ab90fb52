#pragma once

#include "array/layout.hpp"

namespace h5zarr {

inline constexpr Index unlimited_length = ~Index{0};

/// What growth from `inner` to `outer` adds, or a shrink cuts off: the elements past `inner`, in any dimension in
/// which `outer` is longer. The region has no end, so it also covers what lies past `outer`.
struct OuterRegion {
    Shape inner;
    Shape outer;

    /// Where the region starts in a dimension.
    [[nodiscard]] Index start(std::size_t d) const { return inner[d] < outer[d] ? inner[d] : unlimited_length; }
    /// Whether all of a chunk or key lies in the region. `cell` is its index, and `edges` its shape.
    [[nodiscard]] bool contains(IndexView cell, const Shape& edges) const;
    /// Whether any of it does.
    [[nodiscard]] bool meets(IndexView cell, const Shape& edges) const;
    /// Visits the part of a chunk that lies in the region, as a box for each dimension. The boxes may overlap.
    void for_each_box(IndexView chunk, const Shape& edges, LatticeVisitor visit) const;
};

/// Calls `visit(first, count)` for each run of neighbouring elements that a lattice has in its chunk.
template <class Visit>
void for_each_run(const Lattice& lattice, const Visit& visit) {
    for_each_row(lattice, [&](Index first, Index, Step step) {
        if (step.chunk == 1) return visit(first, step.count);
        for (Index i = 0; i < step.count; ++i) visit(first + i * step.chunk, Index{1});
    });
}

/// Tells which elements of a decoded chunk were never written.
class FillTest {
public:
    FillTest(const Layout& layout, IndexView index, const Chunk& chunk)
        : layout_(layout), index_(index), chunk_(chunk) {}

    /// Whether a run of elements holds only the fill value, or what the codecs make of it.
    bool is_unwritten(Index first, Index count);

private:
    const Layout& layout_;
    IndexView index_;
    const Chunk& chunk_;
    std::optional<Chunk> blank_;
};

/// Whether a run of elements is the same in two decoded chunks.
bool is_same_run(const Layout& layout, const Chunk& a, const Chunk& b, Index first, Index count);

}  // namespace h5zarr
