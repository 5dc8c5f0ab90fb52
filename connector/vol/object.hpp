#pragma once

#include "mirror/location.hpp"
#include "mirror/refresh.hpp"
#include "vol/guard.hpp"

namespace h5zarr {

/// The callback that opens a dataset, a group or a named type by its name.
template <auto Group, H5I_type_t type>
void* open_callback(void* object, const H5VL_loc_params_t* location, const char* name, hid_t access, hid_t dxpl,
                    void** /*request*/) noexcept {
    return guarded(object, [&] {
        const auto at = ResolvedLocation::resolve(object, location, PathTarget::object, name, access);
        at.require_openable();
        return at.opened((native().*Group).open(at.raw, &at.where, at.name, access, dxpl, nullptr), type);
    });
}

/// Runs a test for a link or object, to which a missing file on the way means "no".
herr_t answer_exists(bool& exists, const std::function<void()>& test);

}  // namespace h5zarr
