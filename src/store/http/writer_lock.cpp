#include "store/http/writer_lock.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "base/per_process.hpp"

namespace h5zarr::remote {
namespace {

struct WriterLocks {
    Mutex mutex;
    std::map<std::string, std::weak_ptr<WriterLock>> by_url GUARDED_BY(mutex);
};

/// The folder comes before the lock in it: nginx keeps a lock that it failed to make for want of one.
void make_root(HttpService& http) {
    const Request request{.method = "MKCOL"};
    const Response made = http.exchange(request);
    if (is_transient_failure(made) || made.status == status::unauthorized) http.require(request, made);
    if (made.status != status::conflict) return;
    // The folder above is missing too. nginx may be set to make all that a PUT needs.
    const std::string scratch = writer_prefix + random_token();
    http.exchange_or_throw({.method = "PUT", .target = Get{scratch}});
    http.send_cleanup({.method = "DELETE", .target = Get{scratch}});
}

}  // namespace

WriterLock::WriterLock(std::shared_ptr<HttpService> http) : http_(std::move(http)), process_(::getpid()) {}

std::shared_ptr<WriterLock> WriterLock::shared_for(const std::shared_ptr<HttpService>& http) {
    [[maybe_unused]] static const int unlocks_at_exit = std::atexit(unlock_all);
    auto& locks = per_process<WriterLocks>();
    const MutexLock guard(locks.mutex);
    std::erase_if(locks.by_url, [](const auto& item) { return item.second.expired(); });
    std::weak_ptr<WriterLock>& known = locks.by_url[http->plain_url("")];
    std::shared_ptr<WriterLock> lock = known.lock();
    if (!lock || lock->is_lost_) {
        const auto destroy_unless_inherited = [](WriterLock* old) {
            if (old->process_ == ::getpid()) delete old;
        };
        known = lock = std::shared_ptr<WriterLock>(new WriterLock(http), destroy_unless_inherited);
    }
    http->send_changes_while([safe_until = lock->safe_until_] { return uptime() < safe_until->load(); });
    return lock;
}

void WriterLock::unlock_all() {
    auto& locks = per_process<WriterLocks>();
    const MutexLock guard(locks.mutex);
    for (const auto& [url, known] : locks.by_url) {
        if (const auto lock = known.lock()) lock->unlock();
    }
}

void WriterLock::hold() {
    if (process_ != ::getpid()) {
        fail(Fault::denied, "a WebDAV server takes one writer at a time, so a forked child cannot write through the ",
             "store that its parent opened");
    }
    if (is_safe()) return;
    const MutexLock lock(mutex_);
    if (!method_) acquire();
    constexpr int attempts = 3;
    for (int attempt = 0; attempt < attempts && !is_safe() && !is_lost_; ++attempt) renew();
    if (is_lost_) {
        fail(Fault::denied, "this writer's lock on the store has lapsed, and another writer has had it since. Open ",
             "the store again");
    }
    if (!is_safe()) fail(Fault::other, "the server is too slow to renew the lock on the store within its timeout");
}

void WriterLock::acquire() {
    make_root(*http_);
    const auto timeout = std::chrono::ceil<std::chrono::seconds>(http_->options().timeout);
    const std::chrono::seconds term = std::clamp(timeout, shortest_lock_term, longest_lock_term);
    for (std::unique_ptr<LockMethod>& method :
         std::array{make_dav_lock(*http_, term), make_claim_lock(*http_, term, Claim::folder),
                    make_claim_lock(*http_, term, Claim::file)}) {
        const std::chrono::milliseconds start = uptime();
        if (!method->acquire()) continue;
        method_ = std::move(method);
        begin_term(start);
        try {
            heartbeat_.emplace(std::chrono::milliseconds(method_->term()) / 4, [this] {
                // Whoever has the mutex is renewing the lock, or waiting for this thread to end.
                if (!mutex_.try_lock()) return;
                const MutexLock lock(mutex_, std::adopt_lock);
                if (!is_lost_) renew();
            });
        } catch (...) {
            release();
            throw;
        }
        return;
    }
    fail(Fault::unsupported, "this server has no lock and ignores conditions, so two writers could undo each other's ",
         "changes. If no other process writes to this store, set the option writers=one");
}

void WriterLock::begin_term(std::chrono::milliseconds start) {
    *safe_until_ = start + std::chrono::milliseconds(method_->term()) * 3 / 4;
}

void WriterLock::renew() {
    const std::chrono::milliseconds start = uptime();
    const bool has_lapsed = !is_safe();
    if (!method_->renew(has_lapsed)) {
        *safe_until_ = std::chrono::milliseconds(0);
        is_lost_ = true;
    } else if (has_lapsed || is_safe()) {  // after a late renewal, another writer may have taken over
        begin_term(start);
    }
}

void WriterLock::release() noexcept {
    if (!method_) return;
    heartbeat_.reset();
    try {
        if (!is_safe() && !is_lost_) renew();
        if (!is_lost_) method_->release();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the lock ends with its term
    }
    *safe_until_ = std::chrono::milliseconds(0);
    if (!is_lost_) method_.reset();
}

void WriterLock::unlock() noexcept {
    const MutexLock lock(mutex_);
    release();
}

Response WriterLock::delete_root(Request request) {
    const MutexLock lock(mutex_);
    if (method_) request.headers = method_->headers_to_delete();
    Response response = http_->exchange(request);
    release();
    return response;
}

}  // namespace h5zarr::remote
