#include "store/local/staged_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>

#include "base/error.hpp"
#include "store/keys.hpp"

namespace h5zarr::local {
namespace {

constexpr mode_t file_mode = 0666;
constexpr mode_t folder_mode = 0777;

}  // namespace

void make_folders(const std::string& root, const std::string& folder, bool sync) {
    const std::string path = join_key(root, folder);
    int result = ::mkdir(path.c_str(), folder_mode);
    if (result != 0 && errno == ENOENT && !folder.empty()) {
        make_folders(root, parent_of(folder), sync);
        result = ::mkdir(path.c_str(), folder_mode);
    }
    if (result != 0 && errno != EEXIST) fail_system("create", folder);
    if (sync) sync_folder(path + "/..");
}

StagedFile::StagedFile(const std::string& root, const std::string& key, ByteView bytes, StagingRules rules)
    : root_(root), key_(key), rules_(rules) {
    // Folders are made last, so that a full disk leaves no empty one in a group.
    for (std::string folder = parent_of(key); !open_in(join_key(root, folder)); folder = parent_of(folder)) {
        if (errno != ENOENT) fail_system("write", key);
        if (!folder.empty()) continue;
        make_folders(root, "", rules.sync);
        if (!open_in(root)) fail_system("write", key);
        break;
    }
    try {
        fill(bytes);
    } catch (...) {
        discard();
        throw;
    }
}

bool StagedFile::open_in(const std::string& folder) {
    if (rules_.unnamed) {
        file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, file_mode));
        if (file_ || (errno != EOPNOTSUPP && errno != EISDIR)) return static_cast<bool>(file_);
    }
    std::string path = join_key(folder, unique_temporary_name());
    file_ = Descriptor(::open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, file_mode));
    if (file_) temporary_path_ = std::move(path);
    return static_cast<bool>(file_);
}

void StagedFile::fill(ByteView bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) fail_system("write", key_);
        if (count > 0) bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
    // Inodes are reused at once and the kernel's own stamps are coarse, so two values could share a version.
    std::array<timespec, 2> times{{{0, UTIME_OMIT}, {}}};
    ::clock_gettime(CLOCK_REALTIME, &times[1]);
    ::futimens(file_.get(), times.data());
    if (rules_.sync && ::fsync(file_.get()) != 0) fail_system("sync", key_);
    // NFS reports a full disk only at the close.
    if (!temporary_path_.empty() && ::close(file_.release()) != 0) fail_system("write", key_);
}

bool StagedFile::link_as(int folder, const std::string& name) {
    if (temporary_path_.empty()) {
        const std::string self = concat("/proc/self/fd/", file_.get());
        return ::linkat(AT_FDCWD, self.c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    }
    if (::renameat2(AT_FDCWD, temporary_path_.c_str(), folder, name.c_str(), RENAME_NOREPLACE) == 0) {
        temporary_path_.clear();
        return true;
    }
    // NFS has no exclusive rename, and FAT has no links.
    return errno == EINVAL && ::linkat(AT_FDCWD, temporary_path_.c_str(), folder, name.c_str(), 0) == 0;
}

bool StagedFile::create() {
    const std::string path = join_key(root_, key_);
    bool linked = link_as(AT_FDCWD, path);
    if (!linked && errno == ENOENT) {
        make_folders(root_, parent_of(key_), rules_.sync);
        linked = link_as(AT_FDCWD, path);
    }
    if (!linked && errno != EEXIST) fail_system("write", key_);
    if (linked && rules_.sync) sync_folder(parent_of(path));
    return linked;
}

void StagedFile::replace(const KeyLock& lock) {
    const int folder = lock.folder();
    if (temporary_path_.empty()) {
        // A rename needs a name. This one belongs to the lock, so the next writer finds what a kill left.
        const std::string name = concat(temporary_prefix, lock.file().inode());
        const bool linked = link_as(folder, name) ||
                            (errno == EEXIST && ::unlinkat(folder, name.c_str(), 0) == 0 && link_as(folder, name));
        if (!linked || ::renameat(folder, name.c_str(), folder, lock.name().c_str()) != 0) {
            const int cause = errno;
            ::unlinkat(folder, name.c_str(), 0);
            fail_system("write", key_, cause);
        }
    } else {
        if (::renameat(AT_FDCWD, temporary_path_.c_str(), folder, lock.name().c_str()) != 0) fail_system("write", key_);
        temporary_path_.clear();
    }
    if (rules_.sync) sync_folder(parent_of(join_key(root_, key_)));
}

void StagedFile::discard() {
    if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

}  // namespace h5zarr::local
