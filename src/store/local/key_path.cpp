#include "store/local/key_path.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace h5zarr::local {
namespace {

bool is_deleted(int folder) {
    struct stat status{};
    if (::fstat(folder, &status) != 0) return errno == ENOENT || errno == ESTALE;
    if (status.st_nlink != 0) return false;
    // Some FUSE file systems count no links at all. Only the kernel's own call tells a deleted folder from an empty
    // one.
    const Descriptor opened(::openat(folder, ".", folder_flags));
    std::array<std::byte, 512> entries;
    return (!opened || ::syscall(SYS_getdents64, opened.get(), entries.data(), entries.size()) < 0) && errno == ENOENT;
}

}  // namespace

void fail_broken_link(const std::string& key) {
    fail(Fault::damaged, "'", key, "' is a symbolic link that leads nowhere");
}

void confirm_absence(KeyPath folder) {
    // Walk up to the nearest name that exists, which is usually `folder` itself.
    for (; !folder.is_base(); folder = folder.parent()) {
        struct stat status{};
        if (folder.stat(status, AT_SYMLINK_NOFOLLOW)) {
            if (S_ISLNK(status.st_mode) && !folder.stat(status)) fail_broken_link(folder.key);
            return;
        }
        if (!was_absent()) fail_system("open", folder.key);
    }
    if (folder.key.empty() && is_deleted(folder.base)) fail(Fault::other, "the store's folder has been deleted");
}

void fail_change(std::string_view action, const KeyPath& path) {
    const int cause = errno;
    if (is_deleted(path.base)) {
        const std::string base = path.skipped == 0 ? "the store's folder" : "its folder";
        fail(Fault::not_found, "cannot ", action, " '", path.key, "': ", base, " has been deleted");
    }
    if (cause == ENOENT) confirm_absence(path);
    fail_system(action, path.key, cause);
}

Descriptor open_without_links(const KeyPath& folder) {
    Descriptor opened;
    if (folder.is_base()) {
        opened = folder.open(hold_flags);
    } else if (const Descriptor parent = open_without_links(folder.parent())) {
        const std::string name = folder.name();
        struct stat status{};
        if (::fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode)) {
            fail(Fault::denied, "'", folder.key, "' is a symbolic link: nothing is deleted or moved through one");
        }
        opened = Descriptor(::openat(parent.get(), name.c_str(), hold_flags | O_NOFOLLOW));
    } else {
        return opened;
    }
    if (!opened && !was_absent()) fail_system("open", folder.key);
    return opened;
}

void make_folders(const KeyPath& folder, bool sync) {
    if (folder.is_base()) return;
    int result = ::mkdirat(folder.base, folder.relative(), ACCESSPERMS);
    if (result != 0 && errno == ENOENT) {
        make_folders(folder.parent(), sync);
        result = ::mkdirat(folder.base, folder.relative(), ACCESSPERMS);
    }
    if (result != 0 && errno != EEXIST) fail_change("create", folder);
    if (sync && !sync_folder(folder.base, folder.parent().relative())) fail_system("sync", folder.key);
}

}  // namespace h5zarr::local
