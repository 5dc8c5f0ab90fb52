#pragma once

#include <cstdint>

namespace h5zarr::local {

/// An exclusive lock that belongs to one open of a file. Threads exclude each other as processes do, and the lock ends
/// with its process, even if a forked child lives on. Construct it before the open, and destroy it before the close.
class FileLock {
public:
    /// Network file systems carry a regular file's lock to other nodes. A folder's holds on one node only.
    enum class Target : std::uint8_t { file, folder };

    explicit FileLock(Target target = Target::file);
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;
    ~FileLock();

    /// Waits for the lock; call it once. False, with errno set, where it fails. ESTALE asks for a new open and lock.
    bool wait(int descriptor);

private:
    Target target_;
    std::uint64_t forks_;  ///< how often the process had forked before the open
    int descriptor_ = -1;
};

/// False only where it is certain that no other open of a regular file holds its FileLock.
bool may_be_locked(int descriptor);

}  // namespace h5zarr::local
