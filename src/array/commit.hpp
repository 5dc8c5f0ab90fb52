#pragma once

#include "array/change_mask.hpp"
#include "array/layout.hpp"

namespace h5zarr {

/// The elements written to a chunk and not yet stored. The others are uninitialised.
struct Draft {
    Chunk chunk;
    ChangeMask changed;
    std::size_t weight = 0;     ///< as its batch has counted it
    bool counted_full = false;  ///< by its batch
};

/// The drafts of one key, which are stored together.
struct Batch {
    IndexMap<Draft> drafts;
    std::size_t weight = 0;
    std::size_t full_drafts = 0;

    /// Whether it replaces all of its key, so that nothing stored need be read.
    [[nodiscard]] bool is_whole(const Layout& layout) const { return full_drafts == layout.slot_count; }
};

/// Stores a batch, merged into its key's current value unless it is whole, and calls `done` on any thread.
void commit(const Layout& layout, IndexView key, const Batch& batch, const Store::PutDone& done);

}  // namespace h5zarr
