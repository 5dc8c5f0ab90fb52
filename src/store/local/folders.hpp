// Moving and deleting whole folders. One rename decides each, so readers see all of a folder or none of it, and a
// refusal destroys nothing.
#pragma once

#include <string>

#include "store/local/root_folder.hpp"

namespace h5zarr::local {

/// The first of a node's folder and documents that this process may not change, with errno saying why; else nothing.
std::optional<std::string> find_write_protected(const KeyPath& node);

/// See Store::rename.
void move_folder(const KeyPath& from, const KeyPath& to, bool sync);

/// Deletes a folder below `root`. No symbolic link is followed. What cannot be removed once the folder is in the trash
/// stays in the trash. With `sync`, no file is removed before the rename is on the disk.
void delete_folder(const KeyPath& root, const KeyPath& folder, bool sync);
/// The same for the root. One that is a symbolic link or a mount point is emptied, and stays.
void delete_root(RootFolder& root, bool sync);

/// Removes, as far as it can, what earlier deletes left.
void empty_trash(const KeyPath& root, const std::string& root_path);

}  // namespace h5zarr::local
