#include "format/nczarr.hpp"

#include "base/error.hpp"

namespace h5zarr {

const Json& nczarr_record(const Document& document) {
    const char* key = document.is_array ? "_nczarr_array" : "_nczarr_group";
    if (const Json& record = member(document.attributes, key); record.is_object()) return record;
    if (const Json& record = member(document.metadata, key); record.is_object()) return record;
    return member(document.metadata, document.is_array ? "_NCZARR_ARRAY" : "_NCZARR_GROUP");
}

bool is_nczarr_key(std::string_view key) { return key.starts_with("_nczarr_") || key.starts_with("_NCZARR_"); }

bool is_nczarr(ReadableStore& store, const Document& root) {
    if (root.format != 2) return false;
    return nczarr_record(root).is_object() || store.get({root.is_array ? ".nczvar" : ".nczgroup"}).has_value();
}

void refuse_in_nczarr(std::string_view change) {
    fail(Fault::unsupported, change,
         " is refused in an NCZarr store, since netCDF-C keeps its own lists of members and dimensions, and would not "
         "see it: make the change with netCDF-C, or in a copy made by h5repack");
}

}  // namespace h5zarr
