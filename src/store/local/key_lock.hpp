#pragma once

#include <memory>
#include <optional>
#include <string>

#include "store/local/file_lock.hpp"
#include "store/local/key_file.hpp"
#include "store/local/key_path.hpp"

namespace h5zarr::local {

/// The lock that a writer holds while it replaces or deletes a key that exists.
///
/// The lock is on the key's own file. So there are no lock files, and writers of different keys never meet. The holder
/// before us may have replaced the file while we waited: then we start again on the new one. An absent key needs no
/// lock, because it is only ever made by a call that fails if it exists.
class KeyLock {
public:
    /// Waits for the lock. The result is false where the key is absent.
    explicit KeyLock(const KeyPath& path);

    explicit operator bool() const { return file_ != nullptr; }
    [[nodiscard]] const KeyFile& file() const { return *file_; }
    /// The key's folder, which stays the same if it is moved meanwhile, and the key's name in it.
    [[nodiscard]] int folder() const { return folder_.get(); }
    [[nodiscard]] const std::string& name() const { return name_; }

private:
    Descriptor folder_;
    std::string name_;
    std::unique_ptr<KeyFile> file_;
    std::optional<FileLock> lock_;
};

}  // namespace h5zarr::local
