#pragma once

// What a file's name means. This is the one place that tells stores from ordinary files.

#include <cstdint>
#include <optional>
#include <string>

#include "hdf5/id.hpp"

namespace h5zarr {

/// What is to be done with a name.
enum class NameUse : std::uint8_t {
    open,
    create,
    create_store,  ///< a create under the option create=all
    manage,        ///< H5Fis_accessible or H5Fdelete, which act on a pointer file itself
};

/// The store that a name stands for.
struct StoreName {
    std::string location;   ///< its path or URL
    std::string read_only;  ///< why it cannot be changed through this name; empty if it can
};

/// Nothing for an ordinary file. It sends no request, and leaves errno as it was.
std::optional<StoreName> classify(const std::string& name, hid_t fapl, NameUse use);

/// Whether the access list names a driver that reaches files in its own way, such as core, family or ros3.
bool has_own_driver(hid_t fapl);

/// An access list with HDF5's driver for POSIX files.
Hid sec2_access();

/// Whether a name ends in a suffix of lower case, whatever its own case and final slashes.
bool has_suffix(std::string name, std::string_view suffix);

}  // namespace h5zarr
