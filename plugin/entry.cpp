// What HDF5 looks for in a library on its plugin path.
#include "h5zarr.h"
#include "vol/callbacks.hpp"

extern "C" {

H5ZARR_API H5PL_type_t H5PLget_plugin_type(void) { return H5PL_TYPE_VOL; }

H5ZARR_API const void* H5PLget_plugin_info(void) { return &h5zarr::connector_class(); }
}
