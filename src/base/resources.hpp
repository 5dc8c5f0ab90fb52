#pragma once

// Threads and memory under a limit such as `ulimit -v`. A small allocation that fails can end the process: it may be in
// a destructor, in HDF5, or in the dynamic linker. So threads and buffers, which take nearly all of our memory, are
// refused while a margin is still left for such allocations.

#include <cstddef>
#include <functional>

namespace h5zarr {

/// Whether `bytes` more can be allocated, and still leave the margin. Always true where no limit is set.
bool has_room_for(std::size_t bytes);

/// Starts a detached thread that takes none of the program's signals. False if the system has no thread to give, or
/// the memory limit would not leave `spare_bytes` beside it. `body` must not throw.
[[nodiscard]] bool start_thread(std::function<void()> body, std::size_t spare_bytes = 0);

/// Lets the calling thread throw when no memory is left. Its first exception needs thread-local storage, which glibc
/// allocates on first use for a library that was loaded as a plugin, and aborts if it cannot.
void prepare_to_throw();

}  // namespace h5zarr
