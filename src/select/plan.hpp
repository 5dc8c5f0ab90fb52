#pragma once

#include <memory>

#include "select/grid.hpp"
#include "select/lattice.hpp"
#include "select/selection.hpp"

namespace h5zarr {

/// A selection sorted by chunk: one numbered part for each chunk that it touches. Any thread may use it.
class Plan {
public:
    virtual ~Plan() = default;

    [[nodiscard]] virtual std::size_t parts() const = 0;
    [[nodiscard]] virtual Coordinates chunk(std::size_t part) const = 0;
    /// How many elements a part selects; one that is selected twice counts twice.
    [[nodiscard]] virtual Index selected(std::size_t part) const = 0;
    /// Visits a part's lattices. Where they overlap, the later one comes later in the selection.
    virtual void walk(std::size_t part, LatticeVisitor visit) const = 0;
};

/// Plans a selection that is checked and not empty. In memory its elements are `element_size` long, and packed in
/// order unless a hyperslab has `strides`.
std::unique_ptr<Plan> make_plan(const Selection& selection, const Shape& shape, const Grid& grid,
                                std::size_t element_size, IndexView strides = {});

}  // namespace h5zarr
