#pragma once

// NCZarr, netCDF-C's extension of Zarr v2. It keeps its own lists of each group's arrays, groups and dimensions, and
// trusts them over the store. Over the years it has had four layouts:
//     4.8.0           keys of their own: .nczgroup, .nczvar, .nczattr
//     4.8.1, 4.9.0    _NCZARR_GROUP and _NCZARR_ARRAY in the metadata, _NCZARR_ATTR in the attributes
//     4.9.1, 4.9.2    the same in lower case
//     4.9.3 and later all in the attributes

#include <string_view>

#include "format/document.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// NCZarr's record of a node, which is an object; null where the document has none.
const Json& nczarr_record(const Document& document);

/// Whether an attribute's key is one that NCZarr reserves.
bool is_nczarr_key(std::string_view key);

/// Whether a store is NCZarr's, or a group or array in one. In v2 this may read a key, so ask once.
bool is_nczarr(ReadableStore& store, const Document& root);

/// Refuses a change that NCZarr's lists would not show, such as "creating an object".
[[noreturn]] void refuse_in_nczarr(std::string_view change);

}  // namespace h5zarr
