#pragma once

#include "select/copy.hpp"

namespace h5zarr {

/// Whether a lattice's two innermost loops make a matrix that lies transposed in memory.
bool is_transposed(const Lattice& lattice, const Mover& mover);

/// Copies such a lattice from its chunk.
void copy_transposed(const Lattice& lattice, const std::byte* chunk, std::byte* memory, const Mover& mover);

}  // namespace h5zarr
