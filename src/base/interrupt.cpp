#include "base/interrupt.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>

namespace h5zarr {
namespace {

using SignalClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds grace_after_sigint{500};

/// `installed` also stands for "this call needs none", where SIGINT is ignored or ends the process.
enum class HandlerState : std::uint8_t { absent, changing, installed };

constinit std::atomic<int> running_calls{0};
constinit std::atomic<int> outstanding_requests{0};
constinit std::atomic<HandlerState> handler_state{HandlerState::absent};
constinit std::atomic<SignalClock::rep> first_sigint_at{0};  ///< 0: none in this call
struct sigaction program_action;                             ///< written only while our handler is not installed

/// A forked child has none of its parent's requests.
[[maybe_unused]] const int forgets_requests_in_child =
    pthread_atfork(nullptr, nullptr, [] { outstanding_requests = 0; });

void note_sigint(int number, siginfo_t* info, void* context) {
    SignalClock::rep none = 0;
    first_sigint_at.compare_exchange_strong(none, SignalClock::now().time_since_epoch().count());
    if ((program_action.sa_flags & SA_SIGINFO) != 0) {
        program_action.sa_sigaction(number, info, context);
    } else {
        program_action.sa_handler(number);
    }
}

void remove_sigint_handler() {
    HandlerState expected = HandlerState::installed;
    if (handler_state != expected || !handler_state.compare_exchange_strong(expected, HandlerState::changing)) return;
    struct sigaction current = {};
    sigaction(SIGINT, nullptr, &current);
    // The program may have set another meanwhile.
    if (current.sa_sigaction == note_sigint) sigaction(SIGINT, &program_action, nullptr);
    first_sigint_at = 0;
    handler_state = HandlerState::absent;
}

void install_sigint_handler() {
    HandlerState expected = HandlerState::absent;
    if (!handler_state.compare_exchange_strong(expected, HandlerState::changing)) return;
    struct sigaction action = {};
    sigaction(SIGINT, nullptr, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN && action.sa_sigaction != note_sigint) {
        program_action = action;
        action.sa_sigaction = note_sigint;
        action.sa_flags |= SA_SIGINFO;
        sigaction(SIGINT, &action, nullptr);
    }
    first_sigint_at = 0;
    handler_state = HandlerState::installed;
    if (running_calls == 0) remove_sigint_handler();  // a worker got here as the call ended
}

}  // namespace

bool is_interruption(const std::exception_ptr& failure) noexcept {
    try {
        if (failure) std::rethrow_exception(failure);
    } catch (const Interrupted&) {
        return true;
    } catch (...) {
        return false;
    }
    return false;
}

InterruptibleCall::InterruptibleCall() noexcept {
    ++running_calls;
    if (outstanding_requests > 0) install_sigint_handler();
}

InterruptibleCall::~InterruptibleCall() {
    if (--running_calls == 0) {
        remove_sigint_handler();
    } else if (first_sigint_at != 0 && std::uncaught_exceptions() > 0) {
        first_sigint_at = 0;  // the program learns of it now, inside an iteration that it may go on with
    }
}

OutstandingRequest::OutstandingRequest() noexcept {
    ++outstanding_requests;
    if (running_calls > 0) install_sigint_handler();
}

OutstandingRequest::~OutstandingRequest() { --outstanding_requests; }

bool is_interrupted() noexcept {
    const SignalClock::duration at(first_sigint_at);
    return at.count() != 0 && running_calls > 0 && SignalClock::now().time_since_epoch() - at >= grace_after_sigint;
}

}  // namespace h5zarr
