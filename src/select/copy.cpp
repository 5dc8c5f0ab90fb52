#include "select/copy.hpp"

#include <cstring>

#include "select/transpose.hpp"
#include "select/vectorised.hpp"

namespace h5zarr {
namespace {

/// With its steps known, the compiler turns this into shuffles. `spacing` is in elements; 0 repeats one.
template <std::size_t width, std::size_t spacing>
[[gnu::always_inline]] inline void gather_spaced(std::byte* __restrict to, const std::byte* __restrict from,
                                                 std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) std::memcpy(to + i * width, from + i * spacing * width, width);
}

template <std::size_t width>
void copy_narrow(Row row) {
    if (row.to_step == width && row.count >= 16) {
        if (row.from_step == 0) return vectorised<gather_spaced<width, 0>>(row.to, row.from, row.count);
        if (row.from_step == 2 * width) return vectorised<gather_spaced<width, 2>>(row.to, row.from, row.count);
        if (row.from_step == 3 * width) return vectorised<gather_spaced<width, 3>>(row.to, row.from, row.count);
        if (row.from_step == 4 * width) return vectorised<gather_spaced<width, 4>>(row.to, row.from, row.count);
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < row.count; ++i) {
        std::memcpy(row.to + i * row.to_step, row.from + i * row.from_step, width);
    }
}

/// Copies short runs of at least `piece` bytes in line, where a call for each would cost more than the copy.
template <std::size_t piece>
[[gnu::always_inline]] inline void copy_in_pieces(Row row, std::size_t width) {
    for (std::size_t i = 0; i < row.count; ++i) {
        std::byte* to = row.to + i * row.to_step;
        const std::byte* from = row.from + i * row.from_step;
        for (std::size_t at = 0; at + piece < width; at += piece) std::memcpy(to + at, from + at, piece);
        std::memcpy(to + width - piece, from + width - piece, piece);
    }
}

/// Moves each row, which `locate(chunk, memory, step)` turns into addresses. Where elements are copied as they are and
/// the innermost loop is one run on both sides, that run counts as one wide element.
template <class Locate>
void for_each_wide_row(const Lattice& lattice, const Mover& mover, const Locate& locate) {
    std::span<const Step> steps = lattice.steps();
    Mover wide = mover;
    if (mover.convert == nullptr && !steps.empty() && steps.back().chunk == 1 && steps.back().memory == mover.to_size) {
        wide.to_size *= steps.back().count;
        steps = steps.first(steps.size() - 1);
    }
    for_each_row(steps, lattice.chunk, lattice.memory,
                 [&](Index chunk, Index memory, Step step) { wide.move(locate(chunk, memory, step)); });
}

}  // namespace

void copy_row(const Row& row, std::size_t width) {
    if (row.to_step == width && row.from_step == width) {
        std::memcpy(row.to, row.from, row.count * width);
        return;
    }
    if (width == 1) return copy_narrow<1>(row);
    if (width == 2) return copy_narrow<2>(row);
    if (width == 4) return copy_narrow<4>(row);
    if (width == 8) return copy_narrow<8>(row);
    if (width > 8 && width < 32) return copy_in_pieces<8>(row, width);
    if (width >= 32 && width <= 512) return vectorised<copy_in_pieces<32>>(row, width);
    for (std::size_t i = 0; i < row.count; ++i) {
        std::memcpy(row.to + i * row.to_step, row.from + i * row.from_step, width);
    }
}

void copy_from_chunk(const Lattice& lattice, const std::byte* chunk, std::byte* memory, const Mover& mover) {
    if (is_transposed(lattice, mover)) return copy_transposed(lattice, chunk, memory, mover);
    const std::size_t size = mover.from_size;
    for_each_wide_row(lattice, mover, [=](Index in_chunk, Index in_memory, Step step) {
        return Row{memory + in_memory, step.memory, chunk + in_chunk * size, step.chunk * size, step.count};
    });
}

void copy_to_chunk(const Lattice& lattice, std::byte* chunk, const std::byte* memory, const Mover& mover) {
    const std::size_t size = mover.to_size;
    for_each_wide_row(lattice, mover, [=](Index in_chunk, Index in_memory, Step step) {
        return Row{chunk + in_chunk * size, step.chunk * size, memory + in_memory, step.memory, step.count};
    });
}

void fill_memory(const Lattice& lattice, const std::byte* element, std::byte* memory, const Mover& mover) {
    for_each_row(lattice, [&](Index, Index in_memory, Step step) {
        mover.move({memory + in_memory, step.memory, element, 0, step.count});
    });
}

}  // namespace h5zarr
