#pragma once

#include "hdf5/id.hpp"

namespace h5zarr {

/// Gives an access list the file driver of mirrors, for one file that will be created with `fcpl`.
///
/// It keeps the file in memory, as the core driver does, but at addresses of its own: all but the superblock lies past
/// a random base of up to 2^52. A reference holds a bare address, and a program may keep one, in an ordinary file for
/// example. In a later open, or in any other file, that address then leads nowhere, rather than to another object.
void set_mirror_driver(hid_t fapl, hid_t fcpl);

}  // namespace h5zarr
