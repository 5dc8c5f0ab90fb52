#pragma once

#include "base/mutex.hpp"

namespace h5zarr::remote {

/// Held across a fork, so that a child inherits whatever this guards in a consistent state. The I/O thread holds it
/// while inside libcurl, so a child finds no lock of libcurl's or of the TLS library's taken. No other lock is taken
/// under it.
inline Mutex& fork_mutex() {
    static auto* const mutex = new Mutex;  // leaked, for writes at exit
    return *mutex;
}

}  // namespace h5zarr::remote
