#include "store/local/key_lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "store/keys.hpp"

namespace h5zarr::local {
namespace {

/// The descriptors that hold a lock or wait for one. A forked child shares them, and would keep a killed parent's
/// locks alive, so it lets go of them at once.
class LockDescriptors {
public:
    static LockDescriptors& instance() {
        static auto* const all = new LockDescriptors;  // leaked, for writes at exit
        return *all;
    }

    [[nodiscard]] std::uint64_t forks() const { return forks_; }

    /// False if there was a fork since `forks_before_open`: that child has a copy which it does not know of.
    bool add(int descriptor, std::uint64_t forks_before_open) {
        const std::scoped_lock guard(mutex_);
        if (forks_ != forks_before_open) return false;
        descriptors_.push_back(descriptor);
        return true;
    }

    void remove(int descriptor) {
        const std::scoped_lock guard(mutex_);
        std::erase(descriptors_, descriptor);
    }

private:
    LockDescriptors() {
        pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().end_fork(); },
                       [] {
                           for (const int descriptor : instance().descriptors_) ::close(descriptor);
                           instance().descriptors_.clear();
                           instance().end_fork();
                       });
    }

    void end_fork() {
        ++forks_;
        mutex_.unlock();
    }

    std::mutex mutex_;
    std::vector<int> descriptors_;
    std::atomic<std::uint64_t> forks_ = 0;
};

bool set_lock(int descriptor, short type) {
    struct flock whole_file{};
    whole_file.l_type = type;
    whole_file.l_whence = SEEK_SET;
    while (::fcntl(descriptor, F_OFD_SETLKW, &whole_file) != 0) {
        if (errno != EINTR) return false;
    }
    return true;
}

}  // namespace

KeyLock::KeyLock(const std::string& path, const std::string& key)
    : folder_(::open(parent_of(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)), name_(last_name_of(path)) {
    if (!folder_ && was_absent()) return;
    if (!folder_) fail_system("write", key);
    try {
        while (!wait_for_current_file(key)) release();
    } catch (...) {
        release();
        throw;
    }
}

bool KeyLock::wait_for_current_file(const std::string& key) {
    auto& descriptors = LockDescriptors::instance();
    const std::uint64_t forks = descriptors.forks();
    file_ = KeyFile::open(folder(), name_, O_RDWR, key);
    if (!file_) return true;
    if (!descriptors.add(file_->descriptor(), forks)) return false;
    if (!set_lock(file_->descriptor(), F_WRLCK)) {
        if (errno == ESTALE) return false;
        fail_system("lock", key);
    }
    // An open asks an NFS server, where a stat may be answered from the client's cache.
    const auto current = KeyFile::open(folder(), name_, O_RDONLY, key);
    return current && current->inode() == file_->inode();
}

void KeyLock::release() {
    if (!file_) return;
    set_lock(file_->descriptor(), F_UNLCK);
    LockDescriptors::instance().remove(file_->descriptor());
    file_.reset();
}

}  // namespace h5zarr::local
