#pragma once

// What HDF5 asks about a dataset in a store, apart from its elements and its chunks.

#include "mirror/handle.hpp"

namespace h5zarr {

/// Gives a new dataset's array the fill value of a creation list.
void adopt_fill_value(Handle& dataset, hid_t dcpl);

Hid creation_list_of(Handle& dataset);
hsize_t storage_size(Handle& dataset);
H5D_space_status_t space_status(Handle& dataset);

/// H5Dset_extent.
void resize_dataset(Handle& dataset, const hsize_t* shape);

/// The chunks that are stored, in C order.
const std::vector<StoredChunk>& stored_chunks(Handle& dataset);
/// How many chunks a shape has.
Index chunk_count(const Shape& shape, const Shape& chunk_shape);

}  // namespace h5zarr
