#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

/// Replaces nlohmann's `destroy`, which allocates a list of a value's items in order to avoid recursion. It runs in a
/// destructor, where a failed allocation ends the process. This one recurses, at most `max_json_depth` levels.
template <>
inline void nlohmann::json::json_value::destroy(value_t t) {
    if (t == value_t::object) delete object;
    if (t == value_t::array) delete array;
    if (t == value_t::string) delete string;
    if (t == value_t::binary) delete binary;
}

namespace h5zarr {

using Json = nlohmann::json;

inline constexpr std::size_t max_json_depth = 256;

/// Parses JSON as real writers save it, and refuses nesting past the limit. A bare NaN or Infinity becomes a number.
/// An integer of more than 64 bits becomes a binary value that holds its digits. A lone surrogate becomes the three
/// bytes that UTF-8 would give it.
Json parse_json(std::string_view text);

/// The text of a compact JSON object, with its list of strings called `name` emptied. For a reader that does not need
/// that list: skipping it halves the time to load a document that it fills (measured from 100 to 100,000 strings), and
/// costs nothing measurable where it is short or absent.
std::string without_strings_in(std::string_view object, std::string_view name);

/// The inverse of `parse_json`: each of those is written as it came. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

/// An object's member; null where it has none, or is no object.
const Json& member(const Json& object, std::string_view key);

/// The start of a value, for a message.
std::string excerpt(const Json& value);

}  // namespace h5zarr
