// Leases on a disk. A lease's name stands for a hidden folder, which exists only while it has holders. Each holder has
// a locked file in it, and a file with no lock is a killed writer's. So "no holder" costs one failed open.
#pragma once

#include <memory>
#include <string>

#include "store/local/root_folder.hpp"
#include "store/store.hpp"

namespace h5zarr::local {

/// `owner` tells one open of a store from all others. See Store::take_lease and Store::lease_holders.
std::unique_ptr<Lease> take_lease(std::shared_ptr<RootFolder> root, const KeyPath& name, const std::string& owner);
LeaseHolders lease_holders(const KeyPath& name, const std::string& owner);

}  // namespace h5zarr::local
