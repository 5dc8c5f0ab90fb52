#pragma once

#include <string>

#include "store/keys.hpp"
#include "store/local/posix.hpp"

namespace h5zarr::local {

/// A key or a folder of a store, as the *at calls reach it: from an open folder, the *base*, which is the store's root
/// or a held folder.
struct KeyPath {
    int base = -1;
    std::string key;          ///< from the root, as messages show it
    std::size_t skipped = 0;  ///< how much of `key` leads to the base, with its slash

    [[nodiscard]] bool is_base() const { return key.size() <= skipped; }
    [[nodiscard]] const char* relative() const { return is_base() ? "." : key.c_str() + skipped; }
    [[nodiscard]] std::string name() const { return last_name_of(key); }
    /// Not for the base itself.
    [[nodiscard]] KeyPath parent() const { return {base, parent_of(key), skipped}; }
    [[nodiscard]] KeyPath child(const std::string& name) const { return {base, join_key(key, name), skipped}; }

    [[nodiscard]] Descriptor open(int flags) const { return Descriptor(::openat(base, relative(), flags)); }
    /// False, with errno set, where that fails.
    bool stat(struct stat& status, int flags = 0) const { return ::fstatat(base, relative(), &status, flags) == 0; }
};

[[noreturn]] void fail_broken_link(const std::string& key);

/// To be called where something in `folder`, or `folder` itself, was not found. Throws where that does not mean
/// "never stored": a symbolic link on the way leads nowhere, or the store's root has been deleted.
void confirm_absence(KeyPath folder);

/// As `fail_system`, but says so where the cause is a deleted base or a broken link.
[[noreturn]] void fail_change(std::string_view action, const KeyPath& path);

/// Opens a folder for the *at calls; false where it is absent. Throws where a symbolic link is on the way.
Descriptor open_without_links(const KeyPath& folder);

/// Makes a folder and those above it, but never the base.
void make_folders(const KeyPath& folder, bool sync);

}  // namespace h5zarr::local
