#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

using NativeClose = herr_t (*)(void* object, hid_t dxpl, void** request);

/// Closes any object. A store is saved when the program closes the file, and again with its last object. If saving
/// fails the object stays open, as HDF5 keeps its id; it closes only once its changes have been stored.
herr_t close_object(void* object, NativeClose close, hid_t dxpl) noexcept;

/// The close callback that goes with the native connector's in a `Group` of callbacks.
template <auto Group>
herr_t close_callback(void* object, hid_t dxpl, void** /*request*/) noexcept {
    return close_object(object, (native().*Group).close, dxpl);
}

/// H5Fflush. When the process is ending, this also deletes the objects that no link leads to.
void flush_store(Handle& handle);

/// Sees to it that open stores are saved when the process ends, and that a forked child does not save its parent's
/// changes. Call it after a store has been opened.
void watch_for_exit(bool is_remote);

}  // namespace h5zarr
