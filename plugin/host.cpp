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
                 .open = [](const char*, unsigned, hid_t, hid_t, void**) -> void* { return nullptr; },
                 .specific = [](void*, H5VL_file_specific_args_t*, hid_t, void**) { return -1; }},
    .introspect_cls = {.get_cap_flags = [](const void*, std::uint64_t*) { return 0; }},
};

}  // namespace

Host::Host(const void* address) {
    Dl_info info{};
    if (dladdr(address, &info) == 0) return;
    path_ = info.dli_fname;
    handle_ = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);  // never closed: the connector outlives any use of it
    if (handle_ == nullptr) return;
    const auto get_version = function<decltype(H5get_libversion)>("H5get_libversion");
    if (get_version == nullptr) return;
    // Asking for the version clears the error stack, from which the program is about to learn why its open failed.
    const bool has_errors = function<decltype(H5Eget_num)>("H5Eget_num")(H5E_DEFAULT) > 0;
    const hid_t errors = has_errors ? function<decltype(H5Eget_current_stack)>("H5Eget_current_stack")() : -1;
    get_version(&major_, &minor_, &release_);
    if (has_errors) function<decltype(H5Eset_current_stack)>("H5Eset_current_stack")(errors);
    // HDF5 2's tools pause errors while they try to open a file.
    if (auto* is_paused = function<herr_t(hid_t, bool*)>("H5Eis_paused")) is_paused(H5E_DEFAULT, &is_probing_);
    is_probing_ = is_probing_ || has_errors;
}

std::string Host::description() const {
    if (major_ == 0) return "an HDF5 that is no shared library (" + path_ + ")";
    return "HDF5 " + std::to_string(major_) + "." + std::to_string(minor_) + "." + std::to_string(release_) + " (" +
           path_ + ")";
}

bool Host::is_supported() const { return major_ == 2 || (major_ == 1 && minor_ == 14); }

const H5VL_class_t* Host::refuse(const std::string& cause) const {
    if (!is_probing_) {
        std::fprintf(stderr, "h5zarr: cannot work with %s: %s\n", description().c_str(),
                     is_supported() ? cause.c_str() : "it needs a shared library of HDF5 1.14 or 2.x");
    }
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
