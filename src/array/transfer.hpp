#pragma once

#include <atomic>

#include "array/write_back.hpp"
#include "select/plan.hpp"

namespace h5zarr {

/// An array's share of one process's cache.
struct Holdings {
    Holdings(const Layout& described, const ArrayOrigin& origin, const Shape& saved_shape)
        : layout(described), identity(layout, origin, saved_shape), growth(layout, saved_shape) {}
    ~Holdings() { drop_clean(); }
    Holdings(const Holdings&) = delete;
    Holdings& operator=(const Holdings&) = delete;

    void drop_clean() {
        const std::lock_guard lock(cache.mutex);
        chunks.clear();
        indexes.clear();
    }

    const Layout& layout;
    ArrayIdentity identity;
    Growth growth;
    /// Whether a chunk has been found stored, or absent, since the identity was last checked.
    std::atomic<bool> met_stored = false;
    std::atomic<bool> met_absent = false;
    Cache& cache = Cache::instance();
    Shelf chunks{cache};
    Shelf indexes{cache};
    WriteBack pending{cache, {layout, identity, growth}, chunks, indexes};
};

/// The parts of a plan that lie in one key.
struct KeyParts {
    ChunkIndex key;
    std::vector<std::size_t> parts;
};

/// Visits a plan's parts by key, in a bounded number of keys at a time where they are not shards.
void for_each_key_group(const Layout& layout, const Plan& plan, FunctionRef<void(std::span<KeyParts>)> visit);

/// Calls `copy` on a lattice, or if that is large and `may_split`, on slices of it side by side.
void copy_side_by_side(const Lattice& lattice, std::size_t element_size, bool may_split, LatticeVisitor copy);

/// Whether a selection is a hyperslab that is small enough to be copied under the cache's mutex.
bool is_small_hyperslab(const Selection& selection, Index elements, const Mover& mover);

/// These take a selection that is checked and not empty.
void read_selection(Holdings& holdings, const Selection& selection, std::byte* out, IndexView strides,
                    const Mover& mover);
void write_selection(Holdings& holdings, const Selection& selection, const std::byte* in, IndexView strides,
                     const Mover& mover);

/// Loads the chunks that a hyperslab touches into the cache, until `cancelled`. No write may be pending.
void prefetch(Holdings& holdings, Hyperslab slab, const std::atomic<bool>& cancelled);

}  // namespace h5zarr
