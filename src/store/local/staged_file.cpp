#include "store/local/staged_file.hpp"

#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "base/error.hpp"

namespace h5zarr::local {
namespace {

constexpr long nanoseconds_per_microsecond = 1000;
/// The nanoseconds past the microsecond in the time of a new key's file. A file that replaces older data has none.
constexpr long new_key_mark = 523;

timespec clock_now() {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

auto microseconds_of(const timespec& time) {
    return std::tuple(time.tv_sec, time.tv_nsec / nanoseconds_per_microsecond);
}

/// Sets a file's time to now, with `mark` as its last digits. Returns the version that the file then has.
Version stamp_file(int file, long mark) {
    std::array<timespec, 2> times{{{0, UTIME_OMIT}, clock_now()}};
    times[1].tv_nsec += mark - times[1].tv_nsec % nanoseconds_per_microsecond;
    ::futimens(file, times.data());
    struct stat status{};  // the file system may have rounded the time
    return ::fstat(file, &status) == 0 ? file_version(status) : Version();
}

/// How many zeros end a piece, in whole blocks.
std::size_t trailing_zeros(ByteView piece) {
    constexpr std::size_t block = 4096;
    static constexpr std::array<std::byte, block> zeros{};
    std::size_t length = piece.size();
    while (length > 0) {
        const std::size_t start = (length - 1) / block * block;
        if (std::memcmp(piece.data() + start, zeros.data(), length - start) != 0) break;
        length = start;
    }
    return piece.size() - length;
}

/// The length of a value without the zeros at its end, where those are many enough to repay a system call.
std::size_t length_before_zeros(const Rope& bytes) {
    constexpr std::size_t least_hole = std::size_t{16} << 10U;
    const std::size_t zeros = bytes.empty() ? 0 : trailing_zeros(bytes.pieces().back());
    return bytes.size() - (zeros >= least_hole ? zeros : 0);
}

/// Writes the bytes from `start` up to `end`.
void write_range(int file, const Rope& bytes, std::size_t start, std::size_t end, const std::string& key) {
    const Rope range = bytes.slice(start, end - start);
    std::vector<iovec> parts;
    for (const ByteView piece : range.pieces()) parts.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
    for (std::span<iovec> rest = parts; !rest.empty();) {
        const ssize_t count =
            ::writev(file, rest.data(), static_cast<int>(std::min<std::size_t>(rest.size(), IOV_MAX)));
        if (count < 0 && errno != EINTR) fail_system("write", key);
        if (count > 0) rest = pieces_after(rest, static_cast<std::size_t>(count));
    }
}

/// Whether the last call failed because the file system lacks it. One with no hard links says EPERM.
bool was_unsupported() { return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM; }

void copy_acl(int from, int to, const char* name) {
    const ssize_t size = ::fgetxattr(from, name, nullptr, 0);
    // What the folder's default gave is removed.
    if (size < 0 && errno == ENODATA && ::fgetxattr(to, name, nullptr, 0) >= 0) ::fremovexattr(to, name);
    if (size <= 0) return;
    std::string acl(static_cast<std::size_t>(size), '\0');
    if (::fgetxattr(from, name, acl.data(), acl.size()) == size) ::fsetxattr(to, name, acl.data(), acl.size(), 0);
}

/// Each step goes as far as the system allows: only root gives a file away, and some mounts have no permissions.
void copy_permissions(const KeyFile& from, int to) {
    const struct stat& old = from.status();
    struct stat fresh{};
    if (::fstat(to, &fresh) != 0) return;
    const bool has_group = (old.st_uid == fresh.st_uid && old.st_gid == fresh.st_gid) ||
                           ::fchown(to, old.st_uid, old.st_gid) == 0 ||
                           ::fchown(to, static_cast<uid_t>(-1), old.st_gid) == 0;
    mode_t mode = old.st_mode & ACCESSPERMS;
    // Another group gets no more than everybody had.
    if (!has_group) mode &= S_IRWXU | (mode & S_IRWXO) << 3U | S_IRWXO;
    if (mode != (fresh.st_mode & ACCESSPERMS)) ::fchmod(to, mode);
    for (const char* name : {"system.posix_acl_access", "system.nfs4_acl"}) copy_acl(from.descriptor(), to, name);
}

/// An exclusive rename for a mount that has neither that nor hard links, as a bucket's. Writers lock the folder.
bool rename_if_absent(const char* from, const KeyPath& to) {
    while (true) {
        Descriptor folder;
        FileLock lock(FileLock::Target::folder);
        folder = to.parent().open(folder_flags);
        if (!folder) return false;
        if (!lock.wait(folder.get())) {
            if (errno == ESTALE) continue;
            return false;
        }
        if (struct stat status{}; to.stat(status, AT_SYMLINK_NOFOLLOW))
            errno = EEXIST;
        else if (errno == ENOENT)
            return ::renameat(to.base, from, to.base, to.relative()) == 0;
        return false;
    }
}

}  // namespace

Staging::Staging(StagingRules rules) : sync_(rules.sync), unnamed_(rules.unnamed), opened_(clock_now()) {}

bool Staging::predates_open(const struct stat& status) const {
    const auto modified = microseconds_of(status.st_mtim);
    return status.st_mtim.tv_nsec % nanoseconds_per_microsecond != new_key_mark ||
           modified < microseconds_of(opened_) || modified > microseconds_of(clock_now());
}

bool Staging::is_newly_opened() const {
    constexpr time_t write_back_seconds = 30;  // Linux's default for vm.dirty_expire_centisecs
    return clock_now().tv_sec - opened_.tv_sec < write_back_seconds;
}

StagedFile::StagedFile(const KeyPath& path, const Rope& bytes, Staging& staging)
    : path_(path), bytes_(bytes), staging_(staging) {
    try {
        write();
    } catch (...) {
        discard();
        throw;
    }
}

void StagedFile::write() {
    // Folders are made last, so that a full disk leaves no empty one in a group.
    for (KeyPath folder = path_.parent(); !open_in(folder); folder = folder.parent()) {
        if (errno != ENOENT || folder.is_base()) fail_change("write", path_);
        lacks_folder_ = true;
    }
    // A chunk that is being filled mostly ends in zeros. They become a hole, on a mount that can lengthen a file.
    const std::size_t length = length_before_zeros(bytes_);
    write_range(file_.get(), bytes_, 0, length, path_.key);
    if (length < bytes_.size() && ::ftruncate(file_.get(), static_cast<off_t>(bytes_.size())) != 0) {
        write_range(file_.get(), bytes_, length, bytes_.size(), path_.key);
    }
    version_ = stamp_file(file_.get(), new_key_mark);
    if (staging_.syncs_all() && ::fsync(file_.get()) != 0) fail_system("sync", path_.key);
    // NFS reports a full disk only at the close.
    if (!temporary_.empty() && ::close(file_.release()) != 0) fail_system("write", path_.key);
}

bool StagedFile::open_in(const KeyPath& folder) {
    constexpr int flags = O_WRONLY | O_CLOEXEC;
    static const bool can_link_descriptors = ::access("/proc/self/fd", X_OK) == 0;
    if (can_link_descriptors && staging_.has_unnamed_files()) {
        file_ = Descriptor(::openat(folder.base, folder.relative(), flags | O_TMPFILE, DEFFILEMODE));
        if (file_ || (!was_unsupported() && errno != EISDIR)) return static_cast<bool>(file_);
        if (errno != EPERM) staging_.give_up_unnamed_files();  // a deleted folder says EPERM too
    }
    // Others can open a named file, so it must not show them what the key itself does not.
    struct stat old{};
    const mode_t mode = path_.stat(old) ? (old.st_mode & DEFFILEMODE) | S_IRUSR | S_IWUSR : DEFFILEMODE;
    const KeyPath named = folder.child(unique_temporary_name());
    file_ = Descriptor(::openat(named.base, named.relative(), flags | O_CREAT | O_EXCL, mode));
    if (file_) temporary_ = named.relative();
    return static_cast<bool>(file_);
}

/// To be called where an unnamed file could not be linked. False where a named one would do no better.
bool StagedFile::restage_with_name() {
    if (!was_unsupported()) return false;
    staging_.give_up_unnamed_files();
    write();
    return true;
}

bool StagedFile::claim_name() {
    if (temporary_.empty()) {
        return link_open_file(file_.get(), path_.base, path_.relative()) || (restage_with_name() && claim_name());
    }
    if (::renameat2(path_.base, temporary_.c_str(), path_.base, path_.relative(), RENAME_NOREPLACE) != 0) {
        if (!was_unsupported()) return false;
        // NFS has no exclusive rename.
        if (::linkat(path_.base, temporary_.c_str(), path_.base, path_.relative(), 0) == 0) return true;
        if (!was_unsupported() || !rename_if_absent(temporary_.c_str(), path_)) return false;
    }
    temporary_.clear();
    return true;
}

bool StagedFile::create() {
    bool is_stored = !lacks_folder_ && claim_name();
    if (!is_stored && (lacks_folder_ || errno == ENOENT)) {
        make_folders(path_.parent(), staging_.syncs_all());
        is_stored = claim_name();
    }
    if (!is_stored && errno != EEXIST) fail_change("write", path_);
    if (is_stored && staging_.syncs_all() && !sync_folder(path_.base, path_.parent().relative())) {
        fail_system("sync", path_.key);
    }
    return is_stored;
}

void StagedFile::prepare_to_replace(const KeyFile& old, bool is_old) {
    const Descriptor named(temporary_.empty() ? -1 : ::openat(path_.base, temporary_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!named && !file_) fail_change("write", path_);
    const int file = named ? named.get() : file_.get();
    const bool must_sync = is_old && staging_.syncs_replacements();
    if (is_old) version_ = stamp_file(file, 0);
    copy_permissions(old, file);
    // A mount that cannot sync has nothing to wait for.
    if (must_sync && ::fsync(file) != 0 && errno != EINVAL && errno != ENOSYS) fail_system("sync", path_.key);
}

// ext4 sends a file to the disk when it is renamed over another, and replacing it in turn then waits for the disk. An
// exchange of the two names does neither. That is of no loss to a key that was never due on the disk.
bool StagedFile::exchange(const KeyLock& lock, const std::string& name) {
    // The key's next writer must wait until the temporary name is free.
    if (!own_lock_.wait(file_.get())) return false;
    if (::renameat2(lock.folder(), name.c_str(), lock.folder(), lock.name().c_str(), RENAME_EXCHANGE) != 0)
        return false;
    ::unlinkat(lock.folder(), name.c_str(), 0);
    return true;
}

void StagedFile::replace(const KeyLock& lock) {
    const bool is_old = staging_.predates_open(lock.file().status());
    prepare_to_replace(lock.file(), is_old);
    const int folder = lock.folder();
    if (temporary_.empty()) {
        // A rename needs a name. This one belongs to the key's lock, so the next writer finds what a kill left.
        const std::string name = concat(temporary_prefix, std::hash<std::string>()(lock.name()));
        const auto link = [&] { return link_open_file(file_.get(), folder, name.c_str()); };
        if (!link() && (errno != EEXIST || ::unlinkat(folder, name.c_str(), 0) != 0 || !link())) {
            if (!restage_with_name()) fail_change("write", path_);
            return replace(lock);
        }
        if (!is_old && !staging_.syncs_all() && staging_.is_newly_opened() && exchange(lock, name)) return;
        if (::renameat(folder, name.c_str(), folder, lock.name().c_str()) != 0) {
            const int cause = errno;
            ::unlinkat(folder, name.c_str(), 0);
            fail_system("write", path_.key, cause);
        }
    } else {
        if (::renameat(path_.base, temporary_.c_str(), folder, lock.name().c_str()) != 0) fail_change("write", path_);
        temporary_.clear();
    }
    if (staging_.syncs_all() && !sync_folder(folder, ".")) fail_system("sync", path_.key);
}

void StagedFile::discard() {
    if (!temporary_.empty()) ::unlinkat(path_.base, temporary_.c_str(), 0);
}

}  // namespace h5zarr::local
