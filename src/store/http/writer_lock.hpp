#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>

#include "base/mutex.hpp"
#include "store/http/lock_method.hpp"
#include "store/remote/heartbeat.hpp"

namespace h5zarr::remote {

/// Keeps a store on a web server to one writing process. The lock has a term, which a thread renews. It is released
/// when this is destroyed, or at exit. A forked child neither renews it nor releases it. Any thread may call.
class WriterLock {
public:
    /// The process's one lock for this store, which is not yet taken if it is new. From now on, `http` sends changes
    /// only while it is held.
    static std::shared_ptr<WriterLock> shared_for(const std::shared_ptr<HttpService>& http);

    WriterLock(const WriterLock&) = delete;
    WriterLock& operator=(const WriterLock&) = delete;

    /// Returns once the lock is held: at once, unless it is yet to be taken or has lapsed. Throws where another
    /// writer has it or has had it since, and where the server cannot lock.
    void hold();
    /// Sends a DELETE of the store's folder, which ends the lock in it. The next `hold` takes a new one.
    Response delete_root(Request request);

private:
    using Deadline = std::atomic<std::chrono::milliseconds>;

    explicit WriterLock(std::shared_ptr<HttpService> http);
    ~WriterLock() { unlock(); }

    static void unlock_all();
    void unlock() noexcept;
    [[nodiscard]] bool is_safe() const { return uptime() < safe_until_->load(); }
    void acquire() REQUIRES(mutex_);
    void renew() REQUIRES(mutex_);
    void begin_term(std::chrono::milliseconds start) REQUIRES(mutex_);
    void release() noexcept REQUIRES(mutex_);

    std::shared_ptr<HttpService> http_;
    pid_t process_;
    /// Until this uptime, a change that is sent arrives within the term. Requests in flight share it.
    std::shared_ptr<Deadline> safe_until_ = std::make_shared<Deadline>();
    std::atomic<bool> is_lost_ = false;
    Mutex mutex_;
    std::unique_ptr<LockMethod> method_ GUARDED_BY(mutex_);  ///< null while the lock is not taken
    std::optional<Heartbeat> heartbeat_ GUARDED_BY(mutex_);
};

}  // namespace h5zarr::remote
