#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace h5zarr {

template <class State>
inline constinit std::atomic<State*> state_of_process{nullptr};

/// Registered as the library loads, since a State's first use may be inside another fork handler.
template <class State>
inline const int child_forgets_state = pthread_atfork(nullptr, nullptr, [] { state_of_process<State> = nullptr; });

/// The process's one `State`. It is never destroyed, so it works in an `atexit` handler. A forked child abandons the
/// one that it inherited, whose locks may be held by threads that it lacks, and gets a new one.
template <class State>
State& per_process() {
    static_cast<void>(child_forgets_state<State>);
    std::atomic<State*>& current = state_of_process<State>;
    State* state = current.load(std::memory_order_acquire);
    if (state != nullptr) return *state;
    auto fresh = std::make_unique<State>();
    return current.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

}  // namespace h5zarr
