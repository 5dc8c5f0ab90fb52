#pragma once

#include "base/json.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

/// Runs `use`, which interprets part of a note. False if that part is malformed, or no longer fits its node: the
/// plain Zarr metadata is then the truth. A failure of the store is not an answer, and is thrown on. This calls no
/// HDF5 function itself, so any thread may use it.
template <class Use>
bool interprets(const Use& use) {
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

/// The same for a `use` that calls HDF5, whose complaints are not printed.
template <class Use>
bool fits(const Use& use) {
    const SilencedErrors silenced;
    return interprets(use);
}

}  // namespace h5zarr
