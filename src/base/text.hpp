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

// JSON can spell a surrogate that has no partner, which UTF-8 cannot hold. In memory it is encoded like any code point.
inline bool is_surrogate(char32_t point) { return point >= 0xD800 && point <= 0xDFFF; }
void append_code_point(std::string& text, char32_t point);
/// Where the first surrogate is; npos if there is none.
std::size_t find_surrogate(std::string_view text);
/// Takes the surrogate with which text begins off its front.
char32_t take_surrogate(std::string_view& text);

/// Python's `surrogateescape`, in which U+DC80 to U+DCFF stand for the bytes that are not UTF-8.
std::string surrogates_to_bytes(std::string_view text);
std::string bytes_to_surrogates(std::string_view bytes);

}  // namespace h5zarr
