#pragma once

#include <cstdint>
#include <string>

#include "base/buffer.hpp"
#include "base/json.hpp"

namespace h5zarr {

/// A node's metadata: v3's zarr.json, or v2's .zarray or .zgroup with its .zattrs.
struct Document {
    int format = 3;
    bool is_array = false;
    Json metadata = Json::object();  ///< every key but the attributes and consolidated metadata, known to us or not
    Json attributes = Json::object();
};

/// The keys of a node's documents.
inline constexpr const char* v3_key = "zarr.json";
inline constexpr const char* v2_array_key = ".zarray";
inline constexpr const char* v2_group_key = ".zgroup";
inline constexpr const char* v2_attributes_key = ".zattrs";
inline constexpr const char* v2_consolidated_key = ".zmetadata";
/// The member of a v3 group's document that holds consolidated metadata.
inline constexpr const char* v3_consolidated_member = "consolidated_metadata";

inline constexpr std::uint64_t max_document_bytes = std::uint64_t{512} << 20U;

/// The JSON object stored at a key, which a failure names.
Json parse_stored(const std::string& key, ByteView bytes);
/// The bytes to store: indented, unless they hold consolidated metadata.
Buffer stored_bytes(const Json& object);

/// A document from its stored JSON. `key` is for messages. v2's attributes may be null.
Document v3_document(const std::string& key, Json stored);
Document v2_document(const std::string& key, bool is_array, Json metadata, Json attributes);
/// A v3 document as it is stored.
Json v3_stored(Document document);

/// Equal as stored: NaN equals NaN, and 1 is not 1.0.
bool same_json(const Json& a, const Json& b);
inline bool same_document(const Document& a, const Document& b) {
    return same_json(a.metadata, b.metadata) && same_json(a.attributes, b.attributes);
}

/// Throws Fault::unsupported where v3 metadata has an extension that a reader must understand.
void refuse_required_extensions(const Json& metadata);

Document group_document(int format);

}  // namespace h5zarr
