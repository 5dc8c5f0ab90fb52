#pragma once

#include <memory>
#include <string>

#include "store/local/key_file.hpp"

namespace h5zarr::local {

/// The right to replace or delete a key that exists.
///
/// The lock is an open file description lock on the key's own file. So there are no lock files, writers of different
/// keys never meet, threads exclude each other as processes do, network file systems carry it to other nodes, and it
/// ends with its process. The holder before us may have replaced the file while we waited: then we start again on
/// the new one. An absent key needs no lock, because it is only ever made by a call that fails if it exists.
class KeyLock {
public:
    /// Waits for the lock. The result is false where the key is absent.
    KeyLock(const std::string& path, const std::string& key);
    KeyLock(const KeyLock&) = delete;
    KeyLock& operator=(const KeyLock&) = delete;
    ~KeyLock() { release(); }

    explicit operator bool() const { return file_ != nullptr; }
    [[nodiscard]] const KeyFile& file() const { return *file_; }
    /// The key's folder, which stays the same if it is moved meanwhile, and the key's name in it.
    [[nodiscard]] int folder() const { return folder_.get(); }
    [[nodiscard]] const std::string& name() const { return name_; }

private:
    bool wait_for_current_file(const std::string& key);
    void release();

    Descriptor folder_;
    std::string name_;
    std::unique_ptr<KeyFile> file_;
};

}  // namespace h5zarr::local
