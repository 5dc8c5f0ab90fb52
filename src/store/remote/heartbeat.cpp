#include "store/remote/heartbeat.hpp"

#include <atomic>
#include <condition_variable>
#include <ctime>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "base/resources.hpp"

namespace h5zarr::remote {

std::chrono::milliseconds uptime() noexcept {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::milliseconds(now.tv_nsec / 1'000'000);
}

class Heartbeat::Timer {
public:
    void run(std::chrono::milliseconds interval, const std::function<void()>& beat) {
        MutexLock lock(mutex_);
        for (auto pause = interval; !stopping_.wait_for(lock, pause, [this] { return is_stopped_.load(); });) {
            try {
                beat();
                pause = interval;
            } catch (const std::exception&) {
                pause = interval / 4;
            }
        }
    }

    void stop() {
        is_stopped_ = true;
        const MutexLock lock(mutex_);
        stopping_.notify_one();
    }

private:
    Mutex mutex_;  ///< held during a beat
    std::condition_variable stopping_;
    std::atomic<bool> is_stopped_ = false;
};

Heartbeat::Heartbeat(std::chrono::milliseconds interval, std::function<void()> beat)
    : timer_(std::make_shared<Timer>()) {
    if (!start_thread([timer = timer_, interval, beat = std::move(beat)] { timer->run(interval, beat); })) {
        fail(Fault::other, "no thread can be started to show other writers that this one is at work");
    }
}

Heartbeat::~Heartbeat() { timer_->stop(); }

}  // namespace h5zarr::remote
