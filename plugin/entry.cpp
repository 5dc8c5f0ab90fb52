// What HDF5 looks for in a library on its plugin path. This library is linked with one HDF5, and serves that alone.
#include <dlfcn.h>

#include "h5zarr.h"
#include "host.hpp"
#include "vol/callbacks.hpp"

namespace {

/// An address inside the HDF5 that this library is linked with, even if the program brought another.
const void* linked_hdf5() {
    static const char here = 0;
    Dl_info self{};
    dladdr(&here, &self);
    return dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "H5open");
}

}  // namespace

extern "C" {

H5ZARR_API H5PL_type_t H5PLget_plugin_type(void) { return h5zarr::plugin_type_for(__builtin_return_address(0)); }

H5ZARR_API const void* H5PLget_plugin_info(void) {
    if (const void* filter = h5zarr::filter_for_netcdf(__builtin_return_address(0))) return filter;
    const h5zarr::Host host(__builtin_return_address(0));
    const h5zarr::Host linked(linked_hdf5());
    if (host.handle() == linked.handle()) return &h5zarr::connector_class();
    return host.refuse("this plugin is linked with " + linked.description() +
                       ". Build h5zarr with the program's HDF5, or install it with pip, whose plugin serves any.");
}
}
