#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace h5zarr {

using Json = nlohmann::json;

/// Parses JSON as real writers save it: a bare NaN or Infinity becomes a number. Refuses nesting past the limit.
Json parse_json(std::string_view text);

/// The inverse of `parse_json`: a number that is not finite is written bare, as it came. A negative indent gives
/// one line.
std::string dump_json(const Json& value, int indent = -1);

}  // namespace h5zarr
