#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace h5zarr {

/// The process's one `State`. It is never destroyed, so it works in an `atexit` handler. A forked child abandons the
/// one that it inherited, whose locks may be held by threads that it lacks, and gets a new one.
template <class State>
State& per_process() {
    static constinit std::atomic<State*> current{nullptr};
    State* state = current.load(std::memory_order_acquire);
    if (state != nullptr) return *state;
    pthread_atfork(nullptr, nullptr, [] { current.store(nullptr); });
    auto fresh = std::make_unique<State>();
    return current.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

}  // namespace h5zarr
