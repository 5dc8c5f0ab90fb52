// The entry point of a libFuzzer target. An Error is the right answer to bad input; anything else is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.hpp"

namespace h5zarr {

/// Each target defines this.
void fuzz(std::string_view input);

inline void expect(bool holds) {
    if (!holds) std::abort();
}

}  // namespace h5zarr

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): each program is one file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        h5zarr::fuzz({reinterpret_cast<const char*>(data), size});
    } catch (const h5zarr::Error&) {
        return 0;
    }
    return 0;
}
