#include "store/local/folders.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <system_error>

#include "base/error.hpp"
#include "store/local/listing.hpp"

namespace h5zarr::local {
namespace {

/// Where a folder goes while it is deleted. The root's is beside it, and is named after it.
std::string trash_name(const std::string& owner = "trash") { return concat(temporary_prefix, owner); }

bool is_member(int parent, const FolderItem& item) {
    return item.type != DT_REG && std::ranges::any_of(node_declaring_names, [&](const char* document) {
               return ::faccessat(parent, join_key(item.name, document).c_str(), F_OK, 0) == 0;
           });
}

int remove_tree(int parent, const std::string& name);

/// Removes a node's members, then its documents, then the rest, so that whoever still holds the folder never finds a
/// document without its chunks. Returns the errno of a failure, or 0.
int remove_contents(int folder) {
    std::optional<std::vector<FolderItem>> items = read_items(folder, ".");
    if (!items) return was_absent() ? 0 : errno;
    const auto rest = std::ranges::partition(*items, [&](const FolderItem& item) { return is_member(folder, item); });
    std::ranges::partition(rest, declares_node, &FolderItem::name);
    int failure = 0;
    for (const FolderItem& item : *items) {
        const int cause = remove_tree(folder, item.name);
        if (cause != 0 && declares_node(item.name)) return cause;
        if (cause != 0) failure = cause;
    }
    return failure;
}

/// The same for `name` itself and all below it, following no link. Another process may be removing the same.
int remove_tree(int parent, const std::string& name) {
    if (::unlinkat(parent, name.c_str(), 0) == 0 || was_absent()) return 0;
    const int cause = errno;
    const Descriptor opened(::openat(parent, name.c_str(), hold_flags | O_NOFOLLOW));
    if (!opened) return errno == ENOENT ? 0 : cause;
    if (const int failure = remove_contents(opened.get())) return failure;
    // What keeps a folder from being empty now came after the delete, or is NFS's stand-in for an open file.
    return ::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT || errno == ENOTEMPTY ? 0 : errno;
}

/// Renames `name` in `parent` into the trash, and removes it. False, with errno set and nothing changed, where it
/// stays.
bool discard_folder(int parent, const std::string& name, int trash_parent, const std::string& trash, bool sync) {
    const auto discard_as = [&](int folder, const std::string& hidden) {
        if (::renameat(parent, name.c_str(), folder, hidden.c_str()) != 0) return false;
        // Unless the rename is known to be on the disk, a power loss could bring the folder back without its files.
        if (!sync || sync_folder(parent, ".")) remove_tree(folder, hidden);
        return true;
    };
    // One level down, so that other readers do not take what a kill leaves for a node.
    ::mkdirat(trash_parent, trash.c_str(), ACCESSPERMS);
    const Descriptor bin(::openat(trash_parent, trash.c_str(), hold_flags | O_NOFOLLOW));
    const bool is_discarded = bin && discard_as(bin.get(), unique_name());
    ::unlinkat(trash_parent, trash.c_str(), AT_REMOVEDIR);
    if (is_discarded) return true;
    // On a disk that is too full for a new folder, this one takes the trash's name.
    if (discard_as(trash_parent, trash)) return true;
    // The trash is another user's, or is on another file system.
    remove_tree(parent, trash);
    return discard_as(parent, trash) || discard_as(parent, unique_temporary_name());
}

/// Removes a folder that holds no key, even one that another process stores meanwhile. False where it stays.
bool remove_if_keyless(const KeyPath& folder) {
    struct stat status{};
    if (!folder.stat(status, AT_SYMLINK_NOFOLLOW)) return errno == ENOENT;
    if (!S_ISDIR(status.st_mode)) return false;
    const auto items = read_items(folder.base, folder.relative()).value_or(std::vector<FolderItem>());
    for (const FolderItem& item : items) {
        if (!item.is_temporary() && !remove_if_keyless(folder.child(item.name))) return false;
    }
    for (const FolderItem& item : items) {
        if (item.is_temporary()) remove_tree(folder.base, folder.child(item.name).relative());
    }
    return ::unlinkat(folder.base, folder.relative(), AT_REMOVEDIR) == 0 || errno == ENOENT;
}

void refuse_write_protected(std::string_view action, const KeyPath& node) {
    if (const auto key = find_write_protected(node)) {
        const std::string subject = node.key.empty() ? "the store" : concat("'", node.key, "'");
        fail(Fault::denied, "cannot ", action, " ", subject, ": '", *key, "' is write-protected");
    }
}

bool is_relative_link(const KeyPath& path) {
    char first = '/';
    return ::readlinkat(path.base, path.relative(), &first, 1) == 1 && first != '/';
}

}  // namespace

std::optional<std::string> find_write_protected(const KeyPath& node) {
    for (const char* name : {"zarr.json", ".zarray", ".zgroup", ".zattrs", ""}) {
        KeyPath path = node.child(name);
        if (is_write_protected(path.base, path.relative())) return path.key.empty() ? "." : std::move(path.key);
    }
    return std::nullopt;
}

void move_folder(const KeyPath& from, const KeyPath& to, bool sync) {
    const Descriptor source = open_without_links(from.parent());
    struct stat status{};
    if (!from.stat(status, AT_SYMLINK_NOFOLLOW)) fail_change("move", from);
    if (!S_ISLNK(status.st_mode)) refuse_write_protected("move", from);
    if (parent_of(from.key) != parent_of(to.key) && is_relative_link(from)) {
        fail(Fault::unsupported, "cannot move '", from.key, "' to another group: it is a relative symbolic link");
    }
    Descriptor target = open_without_links(to.parent());
    if (!target) {
        make_folders(to.parent(), sync);
        target = open_without_links(to.parent());
    }
    if (!source || !target) fail_system("move", from.key, ENOENT);
    // A rename replaces an empty folder and no other, so whatever is stored at the target after this makes it fail.
    const bool is_vacant = remove_if_keyless(to);
    if (is_vacant && ::renameat(source.get(), from.name().c_str(), target.get(), to.name().c_str()) == 0) return;
    if (is_vacant && errno != ENOTEMPTY && errno != EEXIST) fail_change("move", from);
    fail(Fault::exists, "cannot move '", from.key, "': '", to.key, "' exists");
}

void delete_folder(const KeyPath& root, const KeyPath& folder, bool sync) {
    struct stat status{};
    if (!folder.stat(status, AT_SYMLINK_NOFOLLOW)) {
        if (!was_absent()) fail_system("delete", folder.key);
        return confirm_absence(folder.parent());
    }
    const Descriptor parent = open_without_links(folder.parent());
    if (!parent) return;
    if (!S_ISLNK(status.st_mode)) refuse_write_protected("delete", folder);
    if (!discard_folder(parent.get(), folder.name(), root.base, trash_name(), sync) && errno != ENOENT) {
        fail_system("delete", folder.key);
    }
}

void delete_root(RootFolder& root, bool sync) {
    const std::optional<KeyPath> folder = root.find();
    if (!folder) return;
    confirm_absence(*folder);
    refuse_write_protected("delete", *folder);
    const Descriptor parent(::open((parent_of(root.path()) + '/').c_str(), hold_flags));
    const std::string name = last_name_of(root.path());
    struct stat held{};
    struct stat named{};
    if (parent && folder->stat(held) && ::fstatat(parent.get(), name.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_same_file(held, named)) {
        if (discard_folder(parent.get(), name, parent.get(), trash_name(name), sync)) return root.forget();
        if (errno != EBUSY) fail_system("delete", "");
    }
    if (const int failure = remove_contents(folder->base)) {
        fail(Fault::partial, "cannot empty the store's folder: ", std::generic_category().message(failure));
    }
    if (sync && !sync_folder(folder->base, ".")) fail_system("sync", "");
}

void empty_trash(const KeyPath& root, const std::string& root_path) {
    remove_tree(root.base, trash_name());
    remove_tree(AT_FDCWD, concat(parent_of(root_path), '/', trash_name(last_name_of(root_path))));
}

}  // namespace h5zarr::local
