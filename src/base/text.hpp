#pragma once

#include <string>
#include <string_view>

namespace h5zarr {

std::string to_base64(std::string_view bytes);
/// Throws on text that is not base64.
std::string from_base64(std::string_view text);

bool is_utf8(std::string_view bytes);
/// Throws on a value that is no code point.
std::string to_utf8(std::u32string_view text);
/// Throws on bytes that are not UTF-8.
std::u32string to_utf32(std::string_view text);

}  // namespace h5zarr
