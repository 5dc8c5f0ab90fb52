#include "array/pool.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include "array/array.hpp"
#include "base/per_process.hpp"
#include "base/resources.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t most_blocking_threads = 32;
constexpr std::size_t most_blocking_bytes = std::size_t{128} << 20U;
constexpr std::size_t blocking_jobs_of_any_size = 4;
/// Under a memory limit, no worker starts with less than this free. malloc reserves up to half of it for each thread.
constexpr std::size_t bytes_to_spare_for_worker = std::size_t{256} << 20U;
constexpr std::size_t lazy_jobs_per_wake = 32;
constexpr std::chrono::seconds idle_lifetime{10};

constinit std::atomic<unsigned> thread_setting{0};
constinit std::atomic<unsigned> request_setting{64};
constinit thread_local bool help_follows = false;

/// The tasks of one `parallel_for`, which threads take in turn. A thread may arrive after the call has returned.
class SharedTasks {
public:
    SharedTasks(std::size_t count, FunctionRef<void(std::size_t)> task) : count_(count), task_(task), left_(count) {}

    void work() {
        std::size_t finished = 0;
        for (std::size_t i = next_++; i < count_; i = next_++, ++finished) {
            try {
                if (!failed_) task_(i);
            } catch (...) {
                if (!failed_.exchange(true)) error_ = std::current_exception();
            }
        }
        if (finished == 0) return;
        const MutexLock lock(mutex_);
        left_ -= finished;
        if (left_ == 0) over_.notify_one();
    }

    void finish() {
        work();
        MutexLock lock(mutex_);
        over_.wait(lock, [this]() REQUIRES(mutex_) { return left_ == 0; });
        if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    }

private:
    std::size_t count_;
    FunctionRef<void(std::size_t)> task_;
    std::atomic<std::size_t> next_{0};
    std::atomic<bool> failed_{false};
    std::exception_ptr error_;
    Mutex mutex_;
    std::condition_variable over_;
    std::size_t left_ GUARDED_BY(mutex_);
};

void share_tasks(std::size_t count, std::size_t threads, FunctionRef<void(std::size_t)> task,
                 FunctionRef<void(Pool::Job)> post) {
    if (count <= 1 || threads <= 1) {
        for (std::size_t i = 0; i < count; ++i) task(i);
        return;
    }
    const auto tasks = std::make_shared<SharedTasks>(count, task);
    try {
        for (std::size_t helper = 1; helper < std::min(count, threads); ++helper) post([tasks] { tasks->work(); });
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the helpers that were posted must be waited for
    }
    tasks->finish();
}

std::size_t blocking_threads() { return std::clamp<std::size_t>(Pool::requests(), 2, most_blocking_threads); }

unsigned allowed_cores() {
#ifdef __linux__
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) return static_cast<unsigned>(CPU_COUNT(&cores));
#endif
    return std::thread::hardware_concurrency();
}

}  // namespace

unsigned usable_cores() {
    std::uint64_t cores = allowed_cores();
    // A container may see all of its host's cores, and have a quota of time on them.
    std::uint64_t quota = 0;
    std::uint64_t period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
        cores = std::min(cores, (quota + period - 1) / period);
    }
    return std::max(1U, static_cast<unsigned>(cores));
}

Pool::HelpFollows::HelpFollows() { help_follows = true; }

Pool::HelpFollows::~HelpFollows() { help_follows = false; }

Pool& Pool::instance() { return per_process<Pool>(); }

void Pool::configure(unsigned threads, unsigned requests) {
    static constinit std::atomic<unsigned> cores{0};
    if (threads == 0 && cores == 0) cores = usable_cores();
    thread_setting = threads == 0 ? cores.load() : threads;
    request_setting = requests;
}

unsigned Pool::threads() {
    if (thread_setting == 0) configure(0, request_setting);
    return thread_setting;
}

unsigned Pool::requests() { return std::max(1U, request_setting.load()); }

bool Pool::Lane::is_ready() const {
    if (queue.empty()) return false;
    // Running jobs that hold no memory may be waiting for one that is queued.
    return bytes == 0 || busy < blocking_jobs_of_any_size || bytes + queue.front().bytes <= most_blocking_bytes;
}

void Pool::post(Job job, Haste haste) {
    MutexLock lock(mutex_);
    computing_.queue.insert(haste == Haste::urgent ? computing_.queue.begin() : computing_.queue.end(),
                            {std::move(job)});
    if (help_follows && computing_.queue.size() == 1) return;
    add_thread_if_needed(computing_, threads() - 1);
    const bool wakes_worker = haste != Haste::lazy || computing_.queue.size() >= lazy_jobs_per_wake;
    lock.unlock();
    if (wakes_worker) wake_computing_.notify_one();
    helpers_.notify_all();
}

void Pool::post_blocking(Job job, std::size_t bytes) {
    MutexLock lock(mutex_);
    blocking_.queue.push_back({std::move(job), bytes});
    add_thread_if_needed(blocking_, blocking_threads());
    lock.unlock();
    wake_blocking_.notify_one();
    helpers_.notify_all();
}

void Pool::add_thread_if_needed(Lane& lane, std::size_t most_threads) {
    if (lane.threads >= std::min(most_threads, lane.busy + lane.queue.size())) return;
    // If no thread can be started, `help_until` runs the job.
    if (start_thread([this, &lane] { run_thread(lane); }, bytes_to_spare_for_worker)) ++lane.threads;
}

void Pool::run_thread(Lane& lane) {
    MutexLock lock(mutex_);
    while (lane.wake.wait_for(lock, idle_lifetime, [&] { return lane.is_ready(); })) {
        if (&lane == &computing_ && lane.threads >= threads()) {  // the setting was lowered
            lane.wake.notify_one();
            break;
        }
        Queued next = std::move(lane.queue.front());
        lane.queue.pop_front();
        ++lane.busy;
        lane.bytes += next.bytes;
        lock.unlock();
        std::exchange(next.job, nullptr)();
        lock.lock();
        --lane.busy;
        lane.bytes -= next.bytes;
        if (next.bytes > 0 && lane.queue.size() > 1) lane.wake.notify_all();
    }
    --lane.threads;
}

Pool::Lane* Pool::lane_to_help() {
    if (!computing_.queue.empty()) return &computing_;
    return !blocking_.queue.empty() && blocking_.threads == 0 ? &blocking_ : nullptr;
}

void Pool::help_until(FunctionRef<bool()> done) {
    for (;;) {
        MutexLock lock(mutex_);
        const std::uint64_t seen = events_;
        lock.unlock();
        if (done()) return;
        lock.lock();
        helpers_.wait(lock, [&]() REQUIRES(mutex_) { return events_ != seen || lane_to_help() != nullptr; });
        if (events_ != seen) continue;
        std::deque<Queued>& queue = lane_to_help()->queue;
        const Job job = std::move(queue.front().job);
        queue.pop_front();
        const bool has_more = !computing_.queue.empty();
        lock.unlock();
        if (has_more) wake_computing_.notify_one();
        job();
    }
}

void Pool::notify() {
    {
        const MutexLock lock(mutex_);
        ++events_;
    }
    helpers_.notify_all();
}

void Pool::parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) {
    share_tasks(count, threads(), task, [this](Job job) { post(std::move(job), Haste::urgent); });
}

void Pool::parallel_for_blocking(std::size_t count, std::size_t bytes, FunctionRef<void(std::size_t)> task) {
    share_tasks(count, blocking_threads(), task, [&](Job job) { post_blocking(std::move(job), bytes); });
}

}  // namespace h5zarr
