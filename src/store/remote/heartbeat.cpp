#include "store/remote/heartbeat.hpp"

#include <atomic>
#include <condition_variable>
#include <ctime>
#include <mutex>

#include "base/error.hpp"
#include "base/resources.hpp"

namespace h5zarr::remote {

std::chrono::milliseconds uptime() noexcept {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::milliseconds(now.tv_nsec / 1'000'000);
}

class Heartbeat::Beats {
public:
    void run(std::chrono::milliseconds interval, const std::function<void()>& beat) {
        std::unique_lock lock(mutex_);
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
        const std::scoped_lock lock(mutex_);
        stopping_.notify_one();
    }

private:
    std::mutex mutex_;  ///< held during a beat
    std::condition_variable stopping_;
    std::atomic<bool> is_stopped_ = false;
};

Heartbeat::Heartbeat(std::chrono::milliseconds interval, std::function<void()> beat)
    : beats_(std::make_shared<Beats>()) {
    if (!start_thread([beats = beats_, interval, beat = std::move(beat)] { beats->run(interval, beat); })) {
        fail(Fault::other, "no thread can be started to show other writers that this one is at work");
    }
}

Heartbeat::~Heartbeat() { beats_->stop(); }

}  // namespace h5zarr::remote
