#pragma once

#include <string>

#include "base/buffer.hpp"
#include "store/local/key_lock.hpp"

namespace h5zarr::local {

struct StagingRules {
    bool sync = false;
    /// Write to files with no name, of which a kill leaves nothing, where the file system has them. NFS has not.
    bool unnamed = true;
};

/// A key's next value, wholly written before any reader can see it.
class StagedFile {
public:
    /// Writes `bytes` in the key's folder, or in the nearest one above it that exists. The root must exist.
    StagedFile(const std::string& root, const std::string& key, ByteView bytes, StagingRules rules);
    StagedFile(const StagedFile&) = delete;
    StagedFile& operator=(const StagedFile&) = delete;
    ~StagedFile() { discard(); }

    /// Becomes the key if there is none, making the folders above it. False if there is one.
    bool create();
    /// Takes the place of the locked key.
    void replace(const KeyLock& lock);

private:
    bool open_in(const std::string& folder);
    void fill(ByteView bytes);
    bool link_as(int folder, const std::string& name);
    void discard();

    const std::string& root_;
    const std::string& key_;
    StagingRules rules_;
    Descriptor file_;
    std::string temporary_path_;  ///< empty while the file has no name
};

/// Makes a folder of a store and those above it, the root included.
void make_folders(const std::string& root, const std::string& folder, bool sync);

}  // namespace h5zarr::local
