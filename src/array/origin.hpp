#pragma once

#include <cstdint>
#include <string>

#include "format/metadata.hpp"
#include "format/nodes.hpp"

namespace h5zarr {

/// Where an open array's metadata came from, and what tells the array from a later one at the same path.
struct ArrayOrigin {
    enum class Source : std::uint8_t {
        document,      ///< the array's own document
        consolidated,  ///< consolidated metadata, which may be stale and is yet to be checked
        created,       ///< this process has just made the array
        implied        ///< the array is not stored at all, and holds only its fill value
    };

    static ArrayOrigin of(const Lookup& lookup, std::string instance);

    Source source = Source::document;
    std::string instance{};  ///< the random id in the note of an array that h5zarr made
    Version version{};       ///< of its document, where that is known
    /// The array's v2 document names no separator, so its keys may be "0.0" or "0/0".
    bool may_nest_keys = false;
};

/// The id in a document's note; empty where there is none.
std::string instance_of(const Document& document);

/// Whether two documents' chunks mean the same, whatever their shapes.
bool is_same_encoding(const ArrayMetadata& a, const ArrayMetadata& b);

}  // namespace h5zarr
