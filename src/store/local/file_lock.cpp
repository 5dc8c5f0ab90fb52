#include "store/local/file_lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <vector>

#include "base/mutex.hpp"

namespace h5zarr::local {
namespace {

/// The descriptors that hold a lock or wait for one. A forked child shares them, and would keep a killed parent's
/// locks alive, so it lets go of them at once.
class LockDescriptors {
public:
    static LockDescriptors& instance() noexcept {
        static auto* const all = new LockDescriptors;  // leaked, for writes at exit
        return *all;
    }

    [[nodiscard]] std::uint64_t forks() const { return forks_; }

    /// False if there was a fork since `forks_before_open`: that child has a copy which it does not know of.
    bool add(int descriptor, std::uint64_t forks_before_open) {
        const MutexLock lock(mutex_);
        if (forks_ != forks_before_open) return false;
        descriptors_.push_back(descriptor);
        return true;
    }

    void remove(int descriptor) {
        const MutexLock lock(mutex_);
        std::erase(descriptors_, descriptor);
    }

private:
    LockDescriptors() { pthread_atfork(before_fork, after_fork, after_fork_in_child); }

    // The mutex is held from one fork handler to the next, which the analysis cannot follow.
    static void before_fork() NO_THREAD_SAFETY_ANALYSIS { instance().mutex_.lock(); }
    static void after_fork() NO_THREAD_SAFETY_ANALYSIS {
        ++instance().forks_;
        instance().mutex_.unlock();
    }
    static void after_fork_in_child() NO_THREAD_SAFETY_ANALYSIS {
        for (const int descriptor : instance().descriptors_) ::close(descriptor);
        instance().descriptors_.clear();
        after_fork();
    }

    Mutex mutex_;
    std::vector<int> descriptors_ GUARDED_BY(mutex_);
    std::atomic<std::uint64_t> forks_ = 0;
};

// Made when the library loads. Handlers that prepare a fork run newest first, so this one runs after any that
// stores chunks.
[[maybe_unused]] const LockDescriptors& lock_descriptors_at_load = LockDescriptors::instance();

struct flock whole_file(short type) {
    struct flock range{};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    return range;
}

bool set_lock(int descriptor, FileLock::Target target, bool locked) {
    const struct flock range = whole_file(locked ? F_WRLCK : F_UNLCK);
    while (true) {
        const int result = target == FileLock::Target::file ? ::fcntl(descriptor, F_OFD_SETLKW, &range)
                                                            : ::flock(descriptor, locked ? LOCK_EX : LOCK_UN);
        if (result == 0 || errno != EINTR) return result == 0;
    }
}

}  // namespace

FileLock::FileLock(Target target) : target_(target), forks_(LockDescriptors::instance().forks()) {}

FileLock::~FileLock() {
    if (descriptor_ < 0) return;
    const int cause = errno;
    set_lock(descriptor_, target_, false);
    LockDescriptors::instance().remove(descriptor_);
    errno = cause;
}

bool FileLock::wait(int descriptor) {
    if (!LockDescriptors::instance().add(descriptor, forks_)) {
        errno = ESTALE;
        return false;
    }
    descriptor_ = descriptor;
    return set_lock(descriptor, target_, true);
}

bool may_be_locked(int descriptor) {
    struct flock range = whole_file(F_RDLCK);
    return ::fcntl(descriptor, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

}  // namespace h5zarr::local
