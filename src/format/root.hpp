// Finding, making and emptying a store. A folder is a store by its root's documents alone.
#pragma once

#include <optional>

#include "format/consolidated.hpp"
#include "store/store.hpp"

namespace h5zarr {

struct Root {
    Document document;
    std::optional<Consolidated> consolidated;  ///< where it was asked for, exists and is whole
};

/// Throws Fault::not_found where there is no document, and Fault::unsupported where it is not Zarr's.
Root find_root(ReadableStore& store, bool want_consolidated);

/// See Hierarchy::create. After a kill at any step, the folder is still a store, or is empty. Files that
/// are not Zarr's stay: see erase.hpp.
void create_root(Store& store, const Document& root, bool replace);

/// Deletes a store, with the same guarantee after a kill.
void erase_store(Store& store);

}  // namespace h5zarr
