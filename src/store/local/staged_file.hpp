#pragma once

#include <atomic>
#include <ctime>
#include <string>

#include "base/options.hpp"
#include "base/rope.hpp"
#include "store/local/key_lock.hpp"

namespace h5zarr::local {

struct StagingRules {
    Sync sync = Sync::replace;
    /// Write to files with no name, of which a kill leaves nothing, where the file system has them. NFS has not.
    bool unnamed = true;
};

/// What the writes of one open of a store share. Any thread may call.
///
/// Each file gets an exact time of modification: inodes are reused at once and the kernel's own stamps are coarse, so
/// two values could otherwise share a version. The time also tells, with no list in memory, which keys were first made
/// since this open, by any process: theirs is no earlier than the open, and has a mark in its last digits. A file
/// system that rounds times makes every key look old, which only costs syncs.
class Staging {
public:
    explicit Staging(StagingRules rules);

    [[nodiscard]] bool syncs_all() const { return sync_ == Sync::on; }
    [[nodiscard]] bool syncs_replacements() const { return sync_ == Sync::replace; }
    /// Whether the key of this file may have been there before the open.
    [[nodiscard]] bool predates_open(const struct stat& status) const;
    /// Whether the store was opened so lately that the system need not have written any new key to the disk yet.
    [[nodiscard]] bool is_newly_opened() const;

    [[nodiscard]] bool has_unnamed_files() const { return unnamed_; }
    void give_up_unnamed_files() { unnamed_ = false; }

private:
    Sync sync_;
    std::atomic<bool> unnamed_;
    timespec opened_;
};

/// A key's next value, wholly written before any reader can see it.
class StagedFile {
public:
    /// Writes `bytes` in the key's folder, or in the nearest one above it that exists. All three must outlive it.
    StagedFile(const KeyPath& path, const Rope& bytes, Staging& staging);
    StagedFile(const StagedFile&) = delete;
    StagedFile& operator=(const StagedFile&) = delete;
    ~StagedFile() { discard(); }

    /// Becomes the key if there is none, making the folders above it. False if there is one.
    bool create();
    /// Takes the place of the locked key, and its permissions.
    void replace(const KeyLock& lock);
    /// The version that the key has once this file is in place.
    [[nodiscard]] const Version& version() const { return version_; }

private:
    void write();
    bool open_in(const KeyPath& folder);
    bool claim_name();
    bool restage_with_name();
    void prepare_to_replace(const KeyFile& old, bool is_old);
    bool exchange(const KeyLock& lock, const std::string& name);
    void discard();

    const KeyPath& path_;
    const Rope& bytes_;
    Staging& staging_;
    bool lacks_folder_ = false;  ///< whether the key's folder was absent when the file was written
    Descriptor file_;            ///< open only while the file has no name
    FileLock own_lock_;
    Version version_;
    std::string temporary_;  ///< its name from the base, if it has one
};

}  // namespace h5zarr::local
