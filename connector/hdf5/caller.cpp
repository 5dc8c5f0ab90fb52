#include "hdf5/caller.hpp"

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <cctype>
#include <span>

namespace h5zarr {
namespace {

Dl_info symbol_at(const void* address) {
    Dl_info info{};
    return dladdr(address, &info) == 0 ? Dl_info{} : info;
}

/// HDF5's private functions have an underscore after the module's letters, as in H5F_open. Its H5VL functions only
/// pass a call from one connector to the next.
bool is_public_function(std::string_view name) {
    if (!name.starts_with("H5") || name.starts_with("H5VL")) return false;
    const std::size_t after = name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 2);
    return after != std::string_view::npos && std::islower(static_cast<unsigned char>(name[after])) != 0;
}

}  // namespace

Caller::Caller() {
    std::array<void*, 48> frames{};
    const auto count = static_cast<std::size_t>(backtrace(frames.data(), static_cast<int>(frames.size())));
    for (const void* frame : std::span(frames).first(count)) {
        const Dl_info info = symbol_at(frame);
        if (!function_.empty()) {
            library_path_ = info.dli_fname;
            library_base_ = info.dli_fbase;
            return;
        }
        if (info.dli_sname != nullptr && is_public_function(info.dli_sname)) function_ = info.dli_sname;
    }
}

bool Caller::gave_the_name() const {
    static const char in_the_connector = 0;
    return function_.starts_with("H5F") && library_base_ != symbol_at(&in_the_connector).dli_fbase;
}

bool Caller::is_library_of(const char* symbol) const {
    void* library = library_path_ == nullptr ? nullptr : dlopen(library_path_, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return false;
    const bool defines_it = symbol_at(dlsym(library, symbol)).dli_fbase == library_base_;
    dlclose(library);
    return defines_it;
}

}  // namespace h5zarr
