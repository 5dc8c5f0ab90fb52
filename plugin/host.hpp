#pragma once

// The host is the HDF5 library that loaded the plugin. A process may hold several.

#include <dlfcn.h>
#include <hdf5.h>

#include <string>

namespace h5zarr {

class Host {
public:
    /// The library that holds an address, such as the return address of a plugin's entry point.
    explicit Host(const void* address);

    /// For dlsym. Null if HDF5 is linked into the program itself.
    [[nodiscard]] void* handle() const { return handle_; }

    /// As "HDF5 1.14.6 (/usr/lib/libhdf5.so.310)".
    [[nodiscard]] std::string description() const;

    /// Whether it is a shared library of HDF5 1.14 or 2.x.
    [[nodiscard]] bool is_supported() const;

    /// Says on standard error why the connector cannot serve this host, unless the host is only probing. Returns what
    /// to give it instead: a connector that opens nothing. Given none, HDF5 2.2 crashes, and 1.14 writes a native file
    /// in a store's place.
    [[nodiscard]] const H5VL_class_t* refuse(const std::string& cause) const;

private:
    template <class Function>
    Function* function(const char* name) const {
        return reinterpret_cast<Function*>(dlsym(handle_, name));
    }

    std::string path_;
    void* handle_ = nullptr;
    bool is_probing_ = false;  ///< after a failed open, HDF5 tries each plugin on its path, though none is selected
    unsigned major_ = 0;
    unsigned minor_ = 0;
    unsigned release_ = 0;
};

/// netCDF-C loads every library in the plugin folders, and opens no NCZarr store if one of them is not a filter. So to
/// that caller, a plugin of ours is a filter that nothing uses. Null for any other caller.
const H5Z_class2_t* filter_for_netcdf(const void* caller);

/// What H5PLget_plugin_type answers.
inline H5PL_type_t plugin_type_for(const void* caller) {
    return filter_for_netcdf(caller) != nullptr ? H5PL_TYPE_FILTER : H5PL_TYPE_VOL;
}

}  // namespace h5zarr
