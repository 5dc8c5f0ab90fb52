#pragma once

#include <array>

#include "base/shape.hpp"
#include "select/function_ref.hpp"

namespace h5zarr {

/// One loop of a copy. Distances are elements in a chunk, and bytes in the caller's memory.
struct Step {
    Index count;
    Index chunk;
    Index memory;
};

/// Nested loops, outermost first, that pair elements of one chunk with places in memory. They ascend in the chunk.
/// Every kind of selection is reduced to these, so they are all that the copy kernels know.
class Lattice {
public:
    Lattice(Index chunk_offset, Index memory_offset) : chunk(chunk_offset), memory(memory_offset) {}

    /// Adds an innermost loop. It merges with the one before where that continues it on both sides.
    void nest(Step step) {
        if (step.count == 1) return;
        if (depth_ > 0) {
            Step& outer = steps_[depth_ - 1];
            if (outer.chunk == step.count * step.chunk && outer.memory == step.count * step.memory) {
                outer = {outer.count * step.count, step.chunk, step.memory};
                return;
            }
        }
        steps_[depth_++] = step;
    }

    [[nodiscard]] std::span<const Step> steps() const { return {steps_.data(), depth_}; }
    [[nodiscard]] Step outermost() const { return depth_ == 0 ? Step{1, 1, 0} : steps_[0]; }

    [[nodiscard]] Index size() const {
        Index count = 1;
        for (const Step& step : steps()) count *= step.count;
        return count;
    }

    /// How many elements of the chunk lie from the first that it copies to the last, the skipped ones included.
    [[nodiscard]] Index reach() const {
        Index count = 1;
        for (const Step& step : steps()) count += (step.count - 1) * step.chunk;
        return count;
    }

    /// Whether it is one run on both sides, given the size of an element in memory.
    [[nodiscard]] bool is_run(std::size_t element_size) const {
        return depth_ == 0 || (depth_ == 1 && steps_[0].chunk == 1 && steps_[0].memory == element_size);
    }

    /// The part that is `count` iterations of the outermost loop, from `first` on.
    [[nodiscard]] Lattice slice(Index first, Index count) const {
        const Step outer = outermost();
        Lattice part(chunk + first * outer.chunk, memory + first * outer.memory);
        part.nest({count, outer.chunk, outer.memory});
        for (std::size_t i = 1; i < depth_; ++i) part.nest(steps_[i]);
        return part;
    }

    Index chunk;   ///< of the first element
    Index memory;  ///< of the first element

private:
    std::size_t depth_ = 0;
    std::array<Step, 2 * max_rank> steps_;
};

using LatticeVisitor = FunctionRef<void(const Lattice&)>;

/// Runs all loops but the innermost, and calls `visit(chunk, memory, innermost)` in each iteration.
template <class Visit>
void for_each_row(std::span<const Step> steps, Index chunk, Index memory, const Visit& visit) {
    if (steps.size() <= 1) return visit(chunk, memory, steps.empty() ? Step{1, 1, 0} : steps[0]);
    const Step outer = steps[0];
    for (Index i = 0; i < outer.count; ++i, chunk += outer.chunk, memory += outer.memory) {
        if (steps.size() == 2) {
            visit(chunk, memory, steps[1]);
        } else {
            for_each_row(steps.subspan(1), chunk, memory, visit);
        }
    }
}

template <class Visit>
void for_each_row(const Lattice& lattice, const Visit& visit) {
    for_each_row(lattice.steps(), lattice.chunk, lattice.memory, visit);
}

}  // namespace h5zarr
