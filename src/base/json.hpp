#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

/// The library's own way to free a value first allocates a list of its items, to spare the stack. That is in a
/// destructor, so with memory short it ends the process. Our values are at most `max_json_depth` deep, and recurse.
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

/// A compact object's text with its list of strings called `name` emptied, which is far quicker than parsing that.
std::string without_strings_in(std::string_view object, std::string_view name);

/// The inverse of `parse_json`: each of those is written as it came. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

/// An object's member; null where it has none, or is no object.
const Json& member(const Json& object, std::string_view key);

/// The start of a value, for a message.
std::string excerpt(const Json& value);

}  // namespace h5zarr
