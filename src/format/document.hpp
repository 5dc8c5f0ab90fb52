#pragma once

#include "base/json.hpp"

namespace h5zarr {

/// A node's metadata: v3's zarr.json, or v2's .zarray or .zgroup with its .zattrs.
struct Document {
    int format = 3;
    bool is_array = false;
    Json metadata = Json::object();  ///< every key but the attributes and consolidated metadata, known to us or not
    Json attributes = Json::object();
};

Document group_document(int format);

}  // namespace h5zarr
