#pragma once

#include "base/shape.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

static_assert(std::is_same_v<hsize_t, Index>, "shapes are handed to HDF5 as they are");

/// A dataspace without its selection. A scalar has no dimensions.
struct Extent {
    Shape shape{};
    Shape max_shape{};  ///< H5S_UNLIMITED where there is no limit; empty for "the same as shape"
    bool is_null = false;

    static Extent of(hid_t space);
    [[nodiscard]] Hid make_space() const;
    [[nodiscard]] Index size() const { return is_null ? 0 : volume(shape); }
};

/// Selects one box, or the whole of a scalar.
void select_box(hid_t space, const Shape& start, const Shape& lengths);

/// An HDF5 file in memory, for work that only the native connector can do, such as running a filter.
Hid make_scratch_file();

/// A name that no other file in memory has.
std::string unique_file_name(const std::string& stem);

}  // namespace h5zarr
