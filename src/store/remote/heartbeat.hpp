#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace h5zarr::remote {

/// The time since the machine started. Unlike the steady clock, it goes on while the machine sleeps, as a server's
/// does.
std::chrono::milliseconds uptime() noexcept;

/// Calls a function at intervals on a thread of its own, until it is destroyed, which waits for a running call. A
/// forked child has no such thread, and must not destroy this.
class Heartbeat {
public:
    /// A call that throws is made again sooner.
    Heartbeat(std::chrono::milliseconds interval, std::function<void()> beat);
    Heartbeat(const Heartbeat&) = delete;
    Heartbeat& operator=(const Heartbeat&) = delete;
    ~Heartbeat();

private:
    class Timer;

    std::shared_ptr<Timer> timer_;  ///< the thread shares it
};

}  // namespace h5zarr::remote
