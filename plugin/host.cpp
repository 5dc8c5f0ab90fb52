#include "host.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>

#include "h5zarr.h"

namespace h5zarr {
namespace {

// It calls nothing in HDF5, since the HDF5 that it could call is not its host.
const H5VL_class_t refusing_connector = {
    .version = H5VL_VERSION,
    .value = H5ZARR_VALUE,
    .name = H5ZARR_NAME,
    .info_cls = {.from_str = [](const char*, void**) { return 0; }},
    .file_cls = {.create = [](const char*, unsigned, hid_t, hid_t, hid_t, void**) -> void* { return nullptr; },
                 .open = [](const char*, unsigned, hid_t, hid_t, void**) -> void* { return nullptr; }},
    .introspect_cls = {.get_cap_flags = [](const void*, std::uint64_t*) { return 0; }},
};

}  // namespace

Host::Host(const void* address) {
    Dl_info info{};
    if (dladdr(address, &info) == 0) return;
    path_ = info.dli_fname;
    handle_ = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);  // never closed: the connector outlives any use of it
    if (handle_ == nullptr) return;
    if (void* get_version = dlsym(handle_, "H5get_libversion")) {
        reinterpret_cast<decltype(&H5get_libversion)>(get_version)(&major_, &minor_, &release_);
    }
}

std::string Host::description() const {
    if (major_ == 0) return "an HDF5 that is no shared library (" + path_ + ")";
    return "HDF5 " + std::to_string(major_) + "." + std::to_string(minor_) + "." + std::to_string(release_) + " (" +
           path_ + ")";
}

bool Host::is_supported() const { return major_ == 2 || (major_ == 1 && minor_ == 14); }

const H5VL_class_t* Host::refuse(const std::string& cause) const {
    std::fprintf(stderr, "h5zarr: cannot work with %s: %s\n", description().c_str(),
                 is_supported() ? cause.c_str() : "it needs a shared library of HDF5 1.14 or 2.x");
    return is_supported() ? &refusing_connector : nullptr;  // other versions lay the class out differently
}

const H5Z_class2_t* filter_for_netcdf(const void* caller) {
    static const H5Z_class2_t unused{H5Z_CLASS_T_VERS, H5ZARR_VALUE, 0, 0, H5ZARR_NAME, nullptr, nullptr, nullptr};
    Dl_info library{};
    Dl_info owner{};
    void* handle = dladdr(caller, &library) != 0 ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (handle == nullptr) return nullptr;
    const void* nc_open = dlsym(handle, "nc_open");
    const bool is_netcdf = nc_open != nullptr && dladdr(nc_open, &owner) != 0 && owner.dli_fbase == library.dli_fbase;
    dlclose(handle);
    return is_netcdf ? &unused : nullptr;
}

}  // namespace h5zarr
