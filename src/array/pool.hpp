#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>

#include "base/mutex.hpp"
#include "select/function_ref.hpp"

namespace h5zarr {

/// The process's threads. They start when there is work for them, and end when there has long been none.
/// A thread that calls the library works too, so `threads=N` makes N - 1 workers. Jobs must not throw.
/// Jobs that block on a remote store have other threads than the workers, so that they do not idle a core.
class Pool {
public:
    using Job = std::function<void()>;

    enum class Haste : std::uint8_t {
        urgent,  ///< ahead of the queue
        usual,
        /// For a job that costs little more than waking a worker. One that sleeps is left until there are many jobs, a
        /// thread waits for one, or its sleep ends.
        lazy,
    };

    /// While one lives, its thread promises to call `help_until` next. A job that it posts to an empty queue is left
    /// for that, since waking a worker and waiting for it costs as much as a small job.
    class HelpFollows {
    public:
        HelpFollows();
        ~HelpFollows();
        HelpFollows(const HelpFollows&) = delete;
        HelpFollows& operator=(const HelpFollows&) = delete;
    };

    static Pool& instance();
    static void configure(unsigned threads, unsigned requests);
    static unsigned threads();
    static unsigned requests();

    /// Queues work for the processor. With no workers, it runs only inside `help_until`.
    void post(Job job, Haste haste = Haste::usual);
    /// Queues work that mostly waits for a store. `bytes` is the memory that it will hold.
    void post_blocking(Job job, std::size_t bytes);

    /// Runs queued work until `done`, which is asked again after each `notify`. Not for a job that `post` queued,
    /// nor for a thread that holds a lock.
    void help_until(FunctionRef<bool()> done);
    void notify();

    /// Calls `task` with each number below `count`, here and on idle workers, and rethrows the first failure. It
    /// runs no other work, so any thread may call it, with any lock held.
    void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task);
    /// The same for tasks that mostly wait, and hold `bytes` each.
    void parallel_for_blocking(std::size_t count, std::size_t bytes, FunctionRef<void(std::size_t)> task);

private:
    struct Queued {
        Job job;
        std::size_t bytes = 0;
    };

    /// A queue, and the threads that serve it. The pool's mutex guards all of it.
    struct Lane {
        std::condition_variable& wake;
        std::deque<Queued> queue{};
        std::size_t threads = 0;
        std::size_t busy = 0;
        std::size_t bytes = 0;  ///< held by the jobs that run

        [[nodiscard]] bool is_ready() const;
    };

    void add_thread_if_needed(Lane& lane, std::size_t most_threads) REQUIRES(mutex_);
    void run_thread(Lane& lane);
    /// The lane from which `help_until` should take a job, or null.
    Lane* lane_to_help() REQUIRES(mutex_);

    Mutex mutex_;
    std::condition_variable wake_computing_;
    std::condition_variable wake_blocking_;
    Lane computing_ GUARDED_BY(mutex_){wake_computing_};
    Lane blocking_ GUARDED_BY(mutex_){wake_blocking_};
    std::condition_variable helpers_;              ///< wakes the threads in `help_until`
    std::uint64_t events_ GUARDED_BY(mutex_) = 0;  ///< calls of `notify`
};

}  // namespace h5zarr
