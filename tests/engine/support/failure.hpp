#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"

namespace h5zarr::testing {

/// The Error that some work throws, if any.
template <class Work>
std::optional<Error> error_of(const Work& work) {
    try {
        static_cast<void>(work());
    } catch (const Error& error) {
        return error;
    }
    return std::nullopt;
}

/// Its message; empty if the work succeeds.
template <class Work>
std::string message_of(const Work& work) {
    const std::optional<Error> error = error_of(work);
    return error ? error->what() : "";
}

template <class Work>
std::optional<Fault> fault_of(const Work& work) {
    const std::optional<Error> error = error_of(work);
    return error ? std::optional(error->fault()) : std::nullopt;
}

}  // namespace h5zarr::testing
