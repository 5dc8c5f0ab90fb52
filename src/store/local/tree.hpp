#pragma once

#include <string>
#include <vector>

#include "store/local/posix.hpp"
#include "store/store.hpp"

// Whole folders. In each call `folder` is the path inside the store, as messages show it.
namespace h5zarr::local {

std::vector<Entry> list_folder(const std::string& root, const std::string& folder);
std::vector<Entry> list_tree(const std::string& root, const std::string& folder);

/// Opens a folder for the *at calls; false where it is absent. Throws where a symbolic link is on the way.
Descriptor open_without_links(const std::string& root, const std::string& folder);

/// Deletes `name` in `parent` with all below it, following no link: a node's members, then its document, then the
/// rest. Another process may be deleting the same.
void remove_tree(int parent, const std::string& name, const std::string& folder);
/// The same for what is in an open folder.
void remove_contents(int parent, const std::string& folder);

/// Deletes `name` in `parent` so that readers see all of it or none, by first moving it into the folder `trash`.
/// False, with nothing changed, where that cannot be: on a full disk, or across file systems.
bool remove_at_once(int parent, const std::string& name, const std::string& trash, const std::string& folder,
                    bool sync);

}  // namespace h5zarr::local
