#pragma once

#include <mutex>

// Clang's thread-safety annotations, which `./dev lint` checks. They mean nothing to GCC.
#ifdef __clang__
#define THREAD_ANNOTATION(annotation) __attribute__((annotation))
#else
#define THREAD_ANNOTATION(annotation)
#endif

/// On a field: it is read and written only with this mutex held.
#define GUARDED_BY(mutex) THREAD_ANNOTATION(guarded_by(mutex))
/// On a function or a lambda: its caller holds these mutexes.
#define REQUIRES(...) THREAD_ANNOTATION(requires_capability(__VA_ARGS__))
/// On a function: its caller does not hold these mutexes.
#define EXCLUDES(...) THREAD_ANNOTATION(locks_excluded(__VA_ARGS__))
/// On a function: it returns with these mutexes locked.
#define ACQUIRE(...) THREAD_ANNOTATION(acquire_capability(__VA_ARGS__))
/// On a function: it unlocks these mutexes, which its caller holds.
#define RELEASE(...) THREAD_ANNOTATION(release_capability(__VA_ARGS__))
/// On a function whose locking the analysis cannot follow, such as a fork handler. Say why beside it.
#define NO_THREAD_SAFETY_ANALYSIS THREAD_ANNOTATION(no_thread_safety_analysis)

namespace h5zarr {

/// A std::mutex that the annotations can name.
class THREAD_ANNOTATION(capability("mutex")) Mutex {
public:
    void lock() ACQUIRE() { mutex_.lock(); }
    void unlock() RELEASE() { mutex_.unlock(); }
    [[nodiscard]] bool try_lock() THREAD_ANNOTATION(try_acquire_capability(true)) { return mutex_.try_lock(); }
    /// Tells the analysis that the mutex is held, where it cannot see that: in a callback, for one. Checks nothing.
    void assume_held() const THREAD_ANNOTATION(assert_capability(this)) {}

private:
    friend class MutexLock;
    std::mutex mutex_;
};

/// Holds a Mutex until the end of its scope, or until `unlock`. A std::condition_variable can wait with it:
///
///     MutexLock lock(mutex_);
///     changed_.wait(lock, [&]() REQUIRES(mutex_) { return is_done_; });
class THREAD_ANNOTATION(scoped_lockable) MutexLock : public std::unique_lock<std::mutex> {
public:
    explicit MutexLock(Mutex& mutex) ACQUIRE(mutex) : unique_lock(mutex.mutex_) {}
    /// Takes over a mutex that is already held, as after `try_lock`.
    MutexLock(Mutex& mutex, std::adopt_lock_t adopt) REQUIRES(mutex) : unique_lock(mutex.mutex_, adopt) {}
    MutexLock(const MutexLock&) = delete;
    MutexLock& operator=(const MutexLock&) = delete;
    ~MutexLock() RELEASE() = default;

    void lock() ACQUIRE() { unique_lock::lock(); }
    void unlock() RELEASE() { unique_lock::unlock(); }
};

}  // namespace h5zarr
