// Ctrl-C during a wait for a server. A program's handler, such as Python's, often only sets a flag, which nobody looks
// at until our call returns. So while a call has requests outstanding, a handler of ours records the time and calls the
// program's. If the call is still running half a second later, its requests fail, and so does every later request of
// that call. A call that ends sooner is unharmed, and so are uploads that run between calls.
#pragma once

#include <exception>

#include "base/error.hpp"

namespace h5zarr {

/// The failure of a request that Ctrl-C ended. It says nothing of the server, so the request may be made again.
class Interrupted : public Error {
public:
    explicit Interrupted(const std::string& request) : Error(Fault::other, request + " was interrupted by SIGINT") {}
};

bool is_interruption(const std::exception_ptr& failure) noexcept;

/// Spans one call from the program. Calls may nest.
class InterruptibleCall {
public:
    InterruptibleCall() noexcept;
    InterruptibleCall(const InterruptibleCall&) = delete;
    InterruptibleCall& operator=(const InterruptibleCall&) = delete;
    ~InterruptibleCall();
};

/// Spans one request to a server, on any thread.
class OutstandingRequest {
public:
    OutstandingRequest() noexcept;
    OutstandingRequest(const OutstandingRequest&) = delete;
    OutstandingRequest& operator=(const OutstandingRequest&) = delete;
    ~OutstandingRequest();
};

/// Whether outstanding requests are to fail now.
bool is_interrupted() noexcept;

}  // namespace h5zarr
