#pragma once

#include "array/growth.hpp"
#include "array/identity.hpp"

namespace h5zarr {

using CommitDone = std::function<void(std::exception_ptr)>;

/// What a batch is stored by.
struct CommitTarget {
    const Layout& layout;
    ArrayIdentity& identity;
    Growth& growth;
};

/// Stores a batch, merged into its key's current value unless it is whole, and calls `done` on any thread.
void commit(const CommitTarget& target, IndexView key, Batch& batch, const CommitDone& done);

/// Stores one chunk that is already encoded. `batch` holds the same chunk, decoded.
void commit_encoded(const CommitTarget& target, IndexView key, Batch& batch, ByteView encoded);

}  // namespace h5zarr
