#pragma once

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Stores all that waits: chunks, growth, attributes and notes. In an MPI team it is collective, and each rank then
/// sees what the others wrote. What fails to be stored still waits afterwards. With `is_last`, the objects that
/// no link leads to are deleted, open or not.
void save_file(Mirror& mirror, bool is_last = false);

/// Ends each call that changes a store. A forked child may exit without a flush, so its changes are stored at once.
void save_if_inherited(Handle& handle);

/// Stores what waits of one node, or of all nodes if it has metadata waiting. It is not collective.
void save_node(Mirror& mirror, Node& node);

/// Leaves the metadata that waits to another process, which stores the same changes.
void discard_unsaved(File& file);

}  // namespace h5zarr
