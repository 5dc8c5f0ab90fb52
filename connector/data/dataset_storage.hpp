#pragma once

#include "data/transfer.hpp"

namespace h5zarr {

/// How a dataset's elements are reached. Each method is one of the connector's dataset callbacks, and `dataset` is the
/// object that HDF5 passed. An implementation holds no state: that is in the dataset's node.
class DatasetStorage {
public:
    /// The arguments of H5Dread or H5Dwrite for one dataset.
    struct Selections {
        hid_t memory_type;
        hid_t memory_space;
        hid_t file_space;
        hid_t dxpl;
    };

    /// Chooses the implementation. docs/extending.md says what else a new layout needs.
    static const DatasetStorage& of(void* dataset);

    virtual ~DatasetStorage() = default;

    virtual void read(void* dataset, Selections selections, void* out) const = 0;
    virtual void write(void* dataset, Selections selections, const void* in) const = 0;
    /// Queries of the type, the dataspace, the property lists and the stored size.
    virtual void get(void* dataset, H5VL_dataset_get_args_t& query, hid_t dxpl) const = 0;
    /// H5Dset_extent, H5Dflush and H5Drefresh.
    virtual void change(void* dataset, H5VL_dataset_specific_args_t& call, hid_t dxpl) const = 0;
    /// The native connector's own calls, which are mostly about single chunks. It returns an iteration's result.
    virtual herr_t native_call(void* dataset, H5VL_optional_args_t& call, hid_t dxpl) const = 0;
};

}  // namespace h5zarr
