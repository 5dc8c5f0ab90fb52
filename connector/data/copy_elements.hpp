#pragma once

#include <functional>

#include "mapping/type.hpp"

namespace h5zarr {

/// Rewrites one reference in place. `size` tells its style.
using ReferenceEdit = std::function<void(std::byte* reference, std::size_t size)>;

/// Applies `edit` to each reference in elements that lie in a row.
void edit_references(const Type& type, std::byte* elements, Index count, const ReferenceEdit& edit);

/// Copies the elements of one dataset to another of the same type and shape, in bounded memory. Chunks that were
/// never written stay unwritten.
void copy_elements(hid_t from, hid_t to, const ReferenceEdit& edit);

}  // namespace h5zarr
