#include "store/local/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "store/keys.hpp"

namespace h5zarr::local {
namespace {

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

struct FolderItem {
    std::string name;
    unsigned char type = DT_UNKNOWN;
};

struct CloseFolder {
    void operator()(DIR* stream) const { ::closedir(stream); }
};

std::vector<FolderItem> read_items(int parent, const std::string& path, const std::string& folder) {
    Descriptor opened(::openat(parent, path.c_str(), folder_flags));
    if (!opened && was_absent()) return {};
    const std::unique_ptr<DIR, CloseFolder> stream(opened ? ::fdopendir(opened.get()) : nullptr);
    if (!stream && errno == ENOENT) return {};
    if (!stream) fail_system("list", folder);
    opened.release();
    std::vector<FolderItem> items;
    while (true) {
        errno = 0;
        const dirent* item = ::readdir(stream.get());
        if (item == nullptr) break;
        if (is_valid_key(item->d_name)) items.push_back({item->d_name, item->d_type});
    }
    if (errno != 0) fail_system("list", folder);
    return items;
}

/// `above` holds the folders on the way here, since a symbolic link may lead back to one.
void add_tree(const std::string& path, const std::string& folder, const std::string& prefix, std::vector<ino_t>& above,
              std::vector<Entry>& keys) {
    for (const FolderItem& item : read_items(AT_FDCWD, path, folder)) {
        if (item.name.starts_with(temporary_prefix)) continue;
        const std::string child = join_key(path, item.name);
        struct stat status{};
        if (::stat(child.c_str(), &status) != 0) {
            if (!was_absent()) fail_system("list", join_key(folder, item.name));
            if (item.type != DT_LNK) continue;
        }
        if (!S_ISDIR(status.st_mode)) {
            keys.push_back({join_key(prefix, item.name), false, static_cast<std::uint64_t>(status.st_size)});
            continue;
        }
        if (item.type != DT_DIR && std::ranges::find(above, status.st_ino) != above.end()) {
            fail(Fault::damaged, "'", join_key(folder, item.name), "' is a loop of symbolic links");
        }
        above.push_back(status.st_ino);
        add_tree(child, join_key(folder, item.name), join_key(prefix, item.name), above, keys);
        above.pop_back();
    }
}

bool is_member(int parent, const FolderItem& item) {
    return item.type != DT_REG && std::ranges::any_of(document_names, [&](const char* document) {
               return ::faccessat(parent, join_key(item.name, document).c_str(), F_OK, 0) == 0;
           });
}

/// Throws if a folder's member, which `target` describes, is that folder or one above it.
void refuse_loop(const std::string& root, const std::string& folder, const std::string& name,
                 const struct stat& target) {
    for (std::string above = folder;; above = parent_of(above)) {
        struct stat status{};
        if (::stat(join_key(root, above).c_str(), &status) == 0 && status.st_ino == target.st_ino &&
            status.st_dev == target.st_dev) {
            fail(Fault::damaged, "'", join_key(folder, name), "' is a loop of symbolic links");
        }
        if (above.empty()) return;
    }
}

}  // namespace

std::vector<Entry> list_folder(const std::string& root, const std::string& folder) {
    const std::string path = join_key(root, folder);
    std::vector<Entry> entries;
    for (FolderItem& item : read_items(AT_FDCWD, path, folder)) {
        if (item.name.starts_with(temporary_prefix)) continue;
        bool is_folder = item.type == DT_DIR;
        if (item.type == DT_LNK || item.type == DT_UNKNOWN) {
            struct stat status{};
            is_folder = ::stat(join_key(path, item.name).c_str(), &status) == 0 && S_ISDIR(status.st_mode);
            // The root can always be listed, so that such a store can be replaced. A loop shows again one level down.
            if (is_folder && !folder.empty()) refuse_loop(root, folder, item.name, status);
        }
        entries.push_back({std::move(item.name), is_folder});
    }
    return entries;
}

std::vector<Entry> list_tree(const std::string& root, const std::string& folder) {
    std::vector<Entry> keys;
    std::vector<ino_t> above;
    add_tree(join_key(root, folder), folder, "", above, keys);
    return keys;
}

Descriptor open_without_links(const std::string& root, const std::string& folder) {
    Descriptor opened;
    if (folder.empty()) {
        opened = Descriptor(::open(root.c_str(), folder_flags));
    } else if (const Descriptor parent = open_without_links(root, parent_of(folder))) {
        const std::string name = last_name_of(folder);
        struct stat status{};
        if (::fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode)) {
            fail(Fault::denied, "'", folder, "' is a symbolic link: nothing is deleted or moved through one");
        }
        opened = Descriptor(::openat(parent.get(), name.c_str(), folder_flags | O_NOFOLLOW));
    }
    if (!opened && !was_absent()) fail_system("open", folder);
    return opened;
}

void remove_contents(int parent, const std::string& folder) {
    std::vector<FolderItem> items = read_items(parent, ".", folder);
    const auto rest = std::ranges::partition(items, [&](const FolderItem& item) { return is_member(parent, item); });
    std::ranges::partition(rest, is_document_name, &FolderItem::name);
    for (const FolderItem& item : items) remove_tree(parent, item.name, join_key(folder, item.name));
}

void remove_tree(int parent, const std::string& name, const std::string& folder) {
    if (::unlinkat(parent, name.c_str(), 0) == 0 || was_absent()) return;
    const int cause = errno;
    const Descriptor opened(::openat(parent, name.c_str(), folder_flags | O_NOFOLLOW));
    if (!opened && errno == ENOENT) return;
    if (!opened) fail_system("delete", folder, was_absent() ? cause : errno);
    remove_contents(opened.get(), folder);
    // What keeps a folder from being empty now came after the delete, or is NFS's stand-in for an open file.
    if (::unlinkat(parent, name.c_str(), AT_REMOVEDIR) != 0 && errno != ENOENT && errno != ENOTEMPTY) {
        fail_system("delete", folder);
    }
}

bool remove_at_once(int parent, const std::string& name, const std::string& trash, const std::string& folder,
                    bool sync) {
    // One level down, so that other readers do not take what a kill leaves for a node.
    ::mkdir(trash.c_str(), ACCESSPERMS);
    const Descriptor bin(::open(trash.c_str(), folder_flags | O_NOFOLLOW));
    const std::string moved_name = unique_temporary_name();
    const bool moved = bin && ::renameat(parent, name.c_str(), bin.get(), moved_name.c_str()) == 0;
    if (moved && sync && ::fsync(parent) != 0) fail_system("sync", folder);
    if (moved) remove_tree(bin.get(), moved_name, folder);
    ::rmdir(trash.c_str());
    return moved;
}

}  // namespace h5zarr::local
