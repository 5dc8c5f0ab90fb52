#include "hdf5/space.hpp"

namespace h5zarr {

Extent Extent::of(hid_t space) {
    const auto rank = static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space)));
    Extent extent{Shape(rank), Shape(rank), H5Sget_simple_extent_type(space) == H5S_NULL};
    check(H5Sget_simple_extent_dims(space, extent.shape.data(), extent.max_shape.data()));
    return extent;
}

Hid Extent::make_space() const {
    if (is_null || shape.empty()) return Hid(H5Screate(is_null ? H5S_NULL : H5S_SCALAR));
    return Hid(
        H5Screate_simple(static_cast<int>(shape.size()), shape.data(), max_shape.empty() ? nullptr : max_shape.data()));
}

void select_box(hid_t space, const Shape& start, const Shape& lengths) {
    check(start.empty() ? H5Sselect_all(space)
                        : H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, lengths.data(), nullptr));
}

std::string unique_file_name(const std::string& stem) {
    static unsigned long count = 0;
    return concat(stem, "h5zarr in memory ", ++count);
}

Hid make_scratch_file() {
    constexpr std::size_t growth_bytes = 64 << 10;
    const Hid access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_fapl_core(access, growth_bytes, false));
    return Hid(H5Fcreate(unique_file_name("").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
}

}  // namespace h5zarr
