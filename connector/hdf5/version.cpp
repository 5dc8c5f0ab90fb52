#include "hdf5/version.hpp"

#include <cstring>

// Calls that one of the two versions lacks, and two of HDF5's private ones. They are weak, so null where absent,
// and have names of our own, since a version's headers may define the real names as macros.
extern "C" {
__attribute__((weak)) hid_t h5zarr_complex_create(hid_t) __asm__("H5Tcomplex_create");
__attribute__((weak)) herr_t h5zarr_read_chunk1(hid_t, hid_t, const hsize_t*, uint32_t*,
                                                void*) __asm__("H5Dread_chunk");
__attribute__((weak)) herr_t h5zarr_read_chunk2(hid_t, hid_t, const hsize_t*, uint32_t*, void*,
                                                size_t*) __asm__("H5Dread_chunk2");
__attribute__((weak)) void* h5zarr_object_of(hid_t) __asm__("H5I_object");
__attribute__((weak)) herr_t h5zarr_select_copy(void*, const void*, bool) __asm__("H5S_select_copy");
}

namespace h5zarr {
namespace {

bool is_hdf5_2() {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    check(H5get_libversion(&major, &minor, &release));
    return major >= 2;
}

template <class Size>
ChunkWriteCall chunk_write_call_with(const void* arguments) {
    struct {
        const hsize_t* offset;
        std::uint32_t filter_mask;
        Size size;
        const void* buffer;
    } given{};
    std::memcpy(&given, arguments, sizeof given);
    return {given.offset, given.filter_mask, given.size, given.buffer};
}

}  // namespace

bool is_complex_class(H5T_class_t type_class) { return type_class == H5T_ARRAY + 1; }

Hid make_complex_type(hid_t part) {
    if (h5zarr_complex_create == nullptr) fail(Fault::unsupported, "the complex type class needs HDF5 2");
    return Hid(h5zarr_complex_create(part));
}

ChunkReadCall chunk_read_call(void* arguments) {
    struct Given {
        const hsize_t* offset;
        std::uint32_t filter_mask;
        void* buffer;
        std::size_t* capacity;  // only in 2.x
    };
    auto* given = static_cast<Given*>(arguments);
    return {given->offset, &given->filter_mask, given->buffer, is_hdf5_2() ? given->capacity : nullptr};
}

ChunkWriteCall chunk_write_call(const void* arguments) {
    return is_hdf5_2() ? chunk_write_call_with<std::size_t>(arguments)
                       : chunk_write_call_with<std::uint32_t>(arguments);
}

std::uint32_t read_native_chunk(hid_t dataset, const hsize_t* offset, void* buffer, std::size_t size) {
    std::uint32_t mask = 0;
    check(is_hdf5_2() ? h5zarr_read_chunk2(dataset, H5P_DEFAULT, offset, &mask, buffer, &size)
                      : h5zarr_read_chunk1(dataset, H5P_DEFAULT, offset, &mask, buffer));
    return mask;
}

// The property holds a pointer to HDF5's own dataspace structure, and no public call reads it.
void select_from_transfer_list(hid_t dxpl, hid_t space) {
    if (h5zarr_object_of == nullptr || h5zarr_select_copy == nullptr) {
        fail(Fault::unsupported, "H5S_PLIST needs an HDF5 library that exports H5S_select_copy");
    }
    const void* selection = nullptr;
    check(H5Pget(dxpl, "dset_io_selection", static_cast<void*>(&selection)));
    if (selection == nullptr) fail(Fault::other, "H5S_PLIST was given, but the transfer list holds no selection");
    check(h5zarr_select_copy(h5zarr_object_of(space), selection, false));
}

}  // namespace h5zarr
