#pragma once

#include "base/json.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

/// Runs `use`, which reads part of a note. Returns false if that part is malformed or no longer matches its node; the
/// caller then goes by the plain Zarr metadata. Any other error, such as a failure of the store, is thrown on. This
/// calls no HDF5 function itself, so any thread may use it.
template <class Use>
bool try_parse(const Use& use) {
    try {
        use();
        return true;
    } catch (const Json::exception&) {
        return false;
    } catch (const LibraryError&) {
        return false;
    } catch (const Error& error) {
        if (error.fault() != Fault::damaged && error.fault() != Fault::unsupported) throw;
        return false;
    }
}

/// The same for a `use` that calls HDF5, whose errors are not printed.
template <class Use>
bool try_apply(const Use& use) {
    const SilencedErrors silenced;
    return try_parse(use);
}

}  // namespace h5zarr
