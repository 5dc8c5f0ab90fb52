#include "store/local/key_lock.hpp"

namespace h5zarr::local {

KeyLock::KeyLock(const KeyPath& path) : folder_(path.parent().open(hold_flags)), name_(path.name()) {
    if (!folder_ && was_absent()) return;
    if (!folder_) fail_system("write", path.key);
    while (true) {
        lock_.emplace();
        file_ = KeyFile::open(folder(), name_.c_str(), O_RDWR, path.key);
        if (!file_) return;
        if (lock_->wait(file_->descriptor())) {
            // An open asks an NFS server, where a stat may be answered from the client's cache.
            const auto current = KeyFile::open(folder(), name_.c_str(), O_RDONLY, path.key);
            if (current && is_same_file(current->status(), file_->status())) return;
        } else if (errno != ESTALE) {
            fail_system("lock", path.key);
        }
    }
}

}  // namespace h5zarr::local
