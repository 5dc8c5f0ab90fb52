#pragma once

#include "mirror/handle.hpp"

namespace h5zarr {

/// A call to open or create a store.
struct OpenCall {
    std::string name;      ///< as the program gave it
    std::string location;  ///< the store's path or URL
    unsigned flags;
    hid_t fapl;
    Options options;
};

Handle* open_as_store(OpenCall call);
Handle* create_as_store(OpenCall call, hid_t fcpl);
/// H5Freopen: one more file handle, by way of any handle in the store.
Handle* reopen_store(Handle& live);

bool store_exists(const std::string& location, const Options& options);
void delete_store(const std::string& location, const Options& options, hid_t fapl);

}  // namespace h5zarr
