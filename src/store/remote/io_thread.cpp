#include "store/remote/io_thread.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <deque>
#include <thread>
#include <unordered_map>

#include "base/error.hpp"
#include "store/remote/transfer.hpp"

namespace h5zarr::remote {
namespace {

/// OpenSSL would tear itself down at exit before HDF5's handler, which is older, flushes the open files.
void keep_openssl_at_exit() {
    constexpr std::uint64_t no_atexit = 0x00080000;  // OPENSSL_INIT_NO_ATEXIT
    using Init = int (*)(std::uint64_t, const void*);
    if (void* init = ::dlsym(RTLD_DEFAULT, "OPENSSL_init_crypto")) reinterpret_cast<Init>(init)(no_atexit, nullptr);
}

class IoThread {
public:
    static IoThread& instance() {
        if (IoThread* running = current_) return *running;
        [[maybe_unused]] static const bool prepared = prepare_process();
        const std::scoped_lock gate(fork_gate());
        if (current_ == nullptr) current_ = new IoThread;  // leaked, for writes at exit
        return *current_;
    }

    void submit(std::unique_ptr<Job> job) {
        std::unique_lock guard(mutex_);
        const bool is_first = submitted_.empty();
        submitted_.push_back(std::move(job));
        guard.unlock();
        if (is_first) curl_multi_wakeup(multi_);
    }

private:
    struct Running {
        std::unique_ptr<Job> job;
        std::unique_ptr<Transfer> transfer;
    };

    static bool prepare_process() {
        keep_openssl_at_exit();
        if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) fail(Fault::other, "libcurl cannot start");
        // The child must not clean up: closing a TLS connection would close it for the parent too.
        pthread_atfork([] { fork_gate().lock(); }, [] { fork_gate().unlock(); },
                       [] {
                           current_ = nullptr;
                           fork_gate().unlock();
                       });
        return true;
    }

    IoThread() : multi_(curl_multi_init()) {
        if (multi_ == nullptr) fail(Fault::other, "libcurl cannot start");
        std::thread([this] { run(); }).detach();
    }

    [[noreturn]] void run() {
        sigset_t all;  // the program's signals are not for this thread, and SIGPIPE must not end it
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        while (true) {
            start_jobs();
            const auto finished = move_bytes();
            for (const auto& [handle, result] : finished) finish(handle, result);
            if (finished.empty()) curl_multi_poll(multi_, nullptr, 0, idle_ms(), nullptr);
        }
    }

    void start_jobs() {
        {
            const std::scoped_lock guard(mutex_);
            std::ranges::move(submitted_, std::back_inserter(ready_));
            submitted_.clear();
        }
        while (!delayed_.empty() && delayed_.begin()->first <= Clock::now()) {
            ready_.push_front(std::move(delayed_.extract(delayed_.begin()).mapped()));
        }
        while (!ready_.empty() && running_.size() < ready_.front()->options().requests) {
            std::unique_ptr<Job> job = std::move(ready_.front());
            ready_.pop_front();
            start(std::move(job));
        }
    }

    void start(std::unique_ptr<Job> job) {
        std::unique_ptr<Transfer> transfer;
        try {
            transfer = std::make_unique<Transfer>(job->request(), job->route(), job->options().timeout);
            const std::scoped_lock gate(fork_gate());
            curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 2L * job->options().requests);
            if (curl_multi_add_handle(multi_, transfer->handle()) != CURLM_OK) throw std::bad_alloc();
        } catch (...) {
            job->conclude({.error = std::current_exception()});
            return;
        }
        CURL* handle = transfer->handle();
        running_[handle] = {std::move(job), std::move(transfer)};
    }

    /// Returns the transfers that ended or stalled, which libcurl no longer drives.
    std::map<CURL*, CURLcode> move_bytes() {
        const std::scoped_lock gate(fork_gate());
        const Clock::time_point start = Clock::now();
        int count = 0;
        curl_multi_perform(multi_, &count);
        std::map<CURL*, CURLcode> finished;
        while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
            finished.emplace(message->easy_handle, message->data.result);
        }
        for (const auto& [handle, running] : running_) {
            if (running.transfer->deadline() <= start) finished.emplace(handle, CURLE_OPERATION_TIMEDOUT);
        }
        for (const auto& [handle, result] : finished) curl_multi_remove_handle(multi_, handle);
        return finished;
    }

    void finish(CURL* handle, CURLcode result) {
        Running ended = std::move(running_.extract(handle).mapped());
        Response response = ended.transfer->finish(result);
        ended.transfer.reset();
        if (const auto pause = ended.job->conclude(std::move(response))) {
            delayed_.emplace(Clock::now() + *pause, std::move(ended.job));
        }
    }

    [[nodiscard]] int idle_ms() const {
        const Clock::time_point now = Clock::now();
        Clock::time_point wake = now + std::chrono::hours(1);
        if (!delayed_.empty()) wake = std::min(wake, delayed_.begin()->first);
        for (const auto& [handle, running] : running_) wake = std::min(wake, running.transfer->deadline());
        return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(std::max(wake, now) - now).count());
    }

    static inline std::atomic<IoThread*> current_ = nullptr;

    CURLM* multi_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<Job>> submitted_;  ///< under `mutex_`; what follows is the thread's own
    std::deque<std::unique_ptr<Job>> ready_;
    std::multimap<Clock::time_point, std::unique_ptr<Job>> delayed_;
    std::unordered_map<CURL*, Running> running_;
};

}  // namespace

void submit(std::unique_ptr<Job> job) { IoThread::instance().submit(std::move(job)); }

}  // namespace h5zarr::remote
