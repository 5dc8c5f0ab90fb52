#pragma once

#include <dirent.h>

#include <optional>
#include <string>
#include <vector>

#include "store/local/key_path.hpp"
#include "store/store.hpp"

namespace h5zarr::local {

struct FolderItem {
    std::string name;
    unsigned char type = DT_UNKNOWN;  ///< as `readdir` gives it

    [[nodiscard]] bool is_temporary() const { return name.starts_with(temporary_prefix); }
};

/// All that is in a folder, temporary or not. Nothing, with errno set, where it cannot be read.
std::optional<std::vector<FolderItem>> read_items(int base, const char* path);

/// See Store::list, Store::list_deep and Store::list_for_erase.
std::vector<Entry> list_folder(const KeyPath& folder);
std::vector<Entry> list_tree(const KeyPath& folder);
std::vector<Entry> list_tree_for_erase(const KeyPath& folder);

}  // namespace h5zarr::local
