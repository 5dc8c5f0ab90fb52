#include "base/resources.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>
#include <exception>
#include <future>
#include <thread>

namespace h5zarr {
namespace {

constexpr std::size_t margin_bytes = std::size_t{8} << 20U;
constexpr std::size_t usual_stack_bytes = std::size_t{8} << 20U;

bool is_memory_limited() {
    const auto is_set = [](auto resource) {
        rlimit limit{};
        return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    };
    return is_set(RLIMIT_AS) || is_set(RLIMIT_DATA);
}

/// Blocks all signals but faults while it lives. A new thread inherits that.
class BlockedSignals {
public:
    BlockedSignals() {
        sigset_t blocked;
        sigfillset(&blocked);
        for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
        pthread_sigmask(SIG_SETMASK, &blocked, &before_);
    }
    BlockedSignals(const BlockedSignals&) = delete;
    BlockedSignals& operator=(const BlockedSignals&) = delete;
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

}  // namespace

bool has_room_for(std::size_t bytes) {
    if (!is_memory_limited()) return true;
    const std::size_t size = bytes + margin_bytes;
    void* trial = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0;
}

bool start_thread(std::function<void()> body, std::size_t spare_bytes) {
    if (!has_room_for(usual_stack_bytes + spare_bytes)) return false;
    try {
        std::promise<void> started;
        const std::future<void> has_started = started.get_future();
        const BlockedSignals blocked;
        std::thread([ready = std::move(started), work = std::move(body)]() mutable {
            prepare_to_throw();
            ready.set_value();
            work();
        }).detach();
        // A thread's first allocation reserves a heap of its own, which the next test for room must count.
        if (is_memory_limited()) has_started.wait();
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

void prepare_to_throw() { [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions(); }

}  // namespace h5zarr
