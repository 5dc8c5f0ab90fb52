#pragma once

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Stores all that waits: chunks, growth, attributes and notes. In an MPI team it is collective, and each rank then
/// sees what the others wrote. What fails to be stored still waits afterwards.
void save_file(Mirror& mirror);

/// Stores what waits of one node, or of all nodes if it has metadata waiting. It is not collective.
void save_node(Mirror& mirror, Node& node);

/// Leaves the metadata that waits to another process, which stores the same changes.
void discard_unsaved(File& file);

}  // namespace h5zarr
