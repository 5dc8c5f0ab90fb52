#pragma once

#include <vector>

#include "codec/chain.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

inline constexpr H5Z_filter_t filter_bzip2 = 307;
inline constexpr H5Z_filter_t filter_blosc = 32001;
inline constexpr H5Z_filter_t filter_lz4 = 32004;
inline constexpr H5Z_filter_t filter_zstd = 32015;

struct Filter {
    H5Z_filter_t id = H5Z_FILTER_NONE;
    unsigned flags = H5Z_FLAG_OPTIONAL;
    std::vector<unsigned> values{};
};
using Filters = std::vector<Filter>;

Filters filters_of(hid_t dcpl);

/// Refuses, by name, a filter that we do not know, unless native HDF5 would skip it too.
void check_filters(hid_t dcpl);

/// Lets the creation list of one dataset be used to create another. Bitshuffle puts three values of its own in front of
/// the given ones at each creation, so those are removed.
void reset_filters(hid_t dcpl);

/// The codecs that follow the serializer, for a dataset with these filters.
std::vector<CodecSpec> codecs_for(const Filters& filters, std::size_t element_size, int format);

/// The filters to report for another tool's codecs. HDF5's tools skip a dataset whose filter is not installed,
/// so only installed ones are named.
Filters filters_for(const std::vector<CodecSpec>& codecs, std::size_t element_size);

}  // namespace h5zarr
