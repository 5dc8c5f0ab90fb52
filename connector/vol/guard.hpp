#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

/// A failure to open or create a store, which is reported with an errno.
class OpenError : public Error {
public:
    explicit OpenError(const Error& cause) : Error(cause) {}
};

/// Puts the exception being handled on HDF5's error stack. `store` is the store's name, if the call was for one.
void report_exception(std::string_view store) noexcept;

inline std::string_view store_name_of(void* object) {
    const Handle* handle = in_store(object);
    return handle == nullptr ? std::string_view() : handle->file->name;
}

/// The one boundary between C and C++: runs a callback's body, and turns what it throws into a failure. A body that
/// returns nothing has succeeded.
template <class Body>
auto guarded(std::string_view store, const Body& body) noexcept {
    using Result = decltype(body());
    try {
        if constexpr (std::is_void_v<Result>) {
            body();
            return herr_t{0};
        } else {
            return body();
        }
    } catch (...) {
        report_exception(store);
        if constexpr (std::is_void_v<Result>) {
            return herr_t{-1};
        } else if constexpr (std::is_pointer_v<Result>) {
            return Result{nullptr};
        } else {
            return Result{-1};
        }
    }
}

template <class Body>
auto guarded(void* object, const Body& body) noexcept {
    return guarded(store_name_of(object), body);
}

/// The callback that passes a call on to the native connector's `Call` in its `Group` of callbacks.
template <auto Group, auto Call>
inline constexpr auto pass_on =
    [](void* object, auto... rest) { return ((native().*Group).*Call)(raw_of(object), rest...); };

}  // namespace h5zarr
