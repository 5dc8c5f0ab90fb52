#pragma once

#include <memory>
#include <string>

#include "store/store.hpp"

namespace h5zarr {

/// Presents a store that can only be read as a Store, in which each change fails with Fault::unsupported. `reason`
/// ends that message.
std::shared_ptr<Store> refusing_changes(std::shared_ptr<ReadableStore> store, std::string reason);

}  // namespace h5zarr
