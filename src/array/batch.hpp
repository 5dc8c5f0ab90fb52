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
    bool may_be_stored = false;  ///< by an earlier attempt, whose answer was a failure

    /// Whether it replaces all of its key, so that nothing stored need be read.
    [[nodiscard]] bool is_whole(const Layout& layout) const { return full_drafts == layout.slot_count; }
};

}  // namespace h5zarr
