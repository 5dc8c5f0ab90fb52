#pragma once

#include <array>
#include <string_view>

namespace h5zarr {

/// A name that the `compress` option takes, with its Zarr codec and the range of its level.
struct CompressorOption {
    std::string_view name;
    const char* codec;
    const char* setting;  ///< the codec's name for the level
    int fallback;
    int least;
    int most;
};

inline constexpr auto compressor_options = std::to_array<CompressorOption>({
    {"gzip", "gzip", "level", 6, 0, 9},
    {"zstd", "zstd", "level", 3, -131072, 22},
    {"blosc", "blosc", "clevel", 5, 0, 9},
    {"bz2", "numcodecs.bz2", "level", 9, 1, 9},
    {"lz4", "numcodecs.lz4", "acceleration", 1, 1, 65537},
});

}  // namespace h5zarr
