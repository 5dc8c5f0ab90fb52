#pragma once

#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "base/shape.hpp"

namespace h5zarr {

/// Along one dimension: `count` blocks of `block` indices each, whose starts are `stride` apart.
struct Span {
    Index start = 0;
    Index stride = 1;
    Index count = 1;
    Index block = 1;

    [[nodiscard]] Index size() const { return count * block; }
    bool operator==(const Span&) const = default;
};

/// A regular hyperslab: one span for each dimension. Its elements are taken in C order.
using Hyperslab = std::span<const Span>;

/// Elements that follow each other in the array's C order.
struct Run {
    Index offset = 0;
    Index length = 0;
};

/// A sequence vector. Its elements are taken in the order given; where two runs overlap, a write keeps the later.
using Runs = std::span<const Run>;

/// Single elements, as `rank` coordinates each, taken in the order given. A write keeps the last of duplicates.
struct Points {
    std::span<const Index> coordinates;
};

/// A view of the elements that one call transfers. The caller owns what it points to.
using Selection = std::variant<Hyperslab, Runs, Points>;

Index element_count(const Selection& selection, std::size_t rank);

/// Throws unless a selection has the shape's rank, lies inside it, and has no blocks that overlap.
void check_selection(const Selection& selection, const Shape& shape);

/// Cuts a selection into consecutive pieces of at most `limit` elements, and visits them in order. Cuts fall on
/// chunk boundaries where the limit allows.
void for_each_piece(const Selection& selection, const Shape& shape, const Shape& chunk_shape, Index limit,
                    const std::function<void(const Selection&)>& visit);

/// Visits a selection's elements in order, as runs that each lie in one row of the array.
void for_each_run(const Selection& selection, const Shape& shape, const std::function<void(Run)>& visit);

}  // namespace h5zarr
