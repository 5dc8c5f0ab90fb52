#pragma once

// All that differs between HDF5 1.14 and 2.x. Each difference is settled at run time, so that one build serves both.

#include <cstdint>

#include "hdf5/id.hpp"

namespace h5zarr {

/// H5T_COMPLEX, which only 2.x has.
bool is_complex_class(H5T_class_t type_class);
Hid make_complex_type(hid_t part);

/// The arguments of H5Dread_chunk, as a connector gets them.
struct ChunkReadCall {
    const hsize_t* offset = nullptr;
    std::uint32_t* filter_mask = nullptr;
    void* buffer = nullptr;
    std::size_t* capacity = nullptr;  ///< where given, it is set to the size, and a smaller buffer is left alone
};
ChunkReadCall chunk_read_call(void* arguments);

/// The arguments of H5Dwrite_chunk, as a connector gets them.
struct ChunkWriteCall {
    const hsize_t* offset = nullptr;
    std::uint32_t filter_mask = 0;
    std::size_t size = 0;
    const void* buffer = nullptr;
};
ChunkWriteCall chunk_write_call(const void* arguments);

/// H5Dread_chunk, into a buffer of the chunk's size. Returns the filter mask.
std::uint32_t read_native_chunk(hid_t dataset, const hsize_t* offset, void* buffer, std::size_t size);

/// Gives `space` the selection that H5Pset_dataset_io_hyperslab_selection put in a transfer property list.
void select_from_transfer_list(hid_t dxpl, hid_t space);

}  // namespace h5zarr
