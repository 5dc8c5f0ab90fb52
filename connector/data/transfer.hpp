#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

/// The arguments of H5Dread or H5Dwrite, for a dataset in a store.
struct TransferCall {
    Handle& dataset;
    hid_t memory_type;
    hid_t memory_space;
    hid_t file_space;
    hid_t dxpl;
};

void read_dataset(const TransferCall& call, void* out);
void write_dataset(const TransferCall& call, const void* in);

/// H5Dvlen_get_buf_size.
hsize_t variable_bytes(Handle& dataset, hid_t memory_type, hid_t file_space);

}  // namespace h5zarr
