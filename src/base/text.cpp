#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "base/error.hpp"

namespace h5zarr {
namespace {

constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool is_code_point(char32_t value) { return value <= 0x10FFFF && !is_surrogate(value); }

/// How many bytes follow the first in a code point's UTF-8.
unsigned continuation_bytes(char32_t point) {
    if (point < 0x80) return 0;
    if (point < 0x800) return 1;
    return point < 0x10000 ? 2 : 3;
}

/// Takes one code point off the front of text that is not empty.
std::optional<char32_t> take_code_point(std::string_view& text) {
    const auto first = static_cast<unsigned char>(text.front());
    const unsigned more = first < 0xC0 ? 0 : 1U + (first >= 0xE0 ? 1 : 0) + (first >= 0xF0 ? 1 : 0);
    if (first >= 0xF8 || text.size() <= more) return std::nullopt;
    char32_t point = more == 0 ? first : first & (0x3FU >> more);
    for (unsigned i = 1; i <= more; ++i) {
        const auto next = static_cast<unsigned char>(text[i]);
        if ((next & 0xC0U) != 0x80) return std::nullopt;
        point = point << 6U | (next & 0x3FU);
    }
    if (!is_code_point(point) || continuation_bytes(point) != more) return std::nullopt;
    text.remove_prefix(more + 1);
    return point;
}

bool starts_with_surrogate(std::string_view text) {
    return text.size() >= 3 && text[0] == '\xED' && (static_cast<unsigned char>(text[1]) & 0xE0U) == 0xA0 &&
           (static_cast<unsigned char>(text[2]) & 0xC0U) == 0x80;
}

}  // namespace

std::string to_base64(std::string_view bytes) {
    std::string text;
    text.reserve((bytes.size() + 2) / 3 * 4);
    for (std::size_t at = 0; at < bytes.size(); at += 3) {
        const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
        std::uint32_t bits = 0;
        for (std::size_t i = 0; i < count; ++i) {
            bits |= std::uint32_t{static_cast<unsigned char>(bytes[at + i])} << (16 - 8 * i);
        }
        for (std::size_t i = 0; i < 4; ++i) text += i <= count ? base64_digits[bits >> (18 - 6 * i) & 63U] : '=';
    }
    return text;
}

std::string from_base64(std::string_view text) {
    for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
    if (text.size() % 4 == 1) fail(Fault::damaged, "text is not base64: it is cut short");
    std::string bytes;
    std::uint32_t bits = 0;
    unsigned held = 0;
    for (const char letter : text) {
        const std::size_t digit = base64_digits.find(letter);
        if (digit == std::string_view::npos) fail(Fault::damaged, "text is not base64");
        bits = bits << 6U | static_cast<std::uint32_t>(digit);
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes += static_cast<char>(bits >> held);
        }
    }
    return bytes;
}

bool is_utf8(std::string_view bytes) {
    while (!bytes.empty()) {
        if (!take_code_point(bytes)) return false;
    }
    return true;
}

std::string to_utf8(std::u32string_view text) {
    std::string bytes;
    for (const char32_t point : text) {
        if (!is_code_point(point)) fail(Fault::damaged, std::uint32_t{point}, " is not a Unicode code point");
        append_code_point(bytes, point);
    }
    return bytes;
}

std::u32string to_utf32(std::string_view text) {
    std::u32string points;
    while (!text.empty()) {
        const std::optional<char32_t> point = take_code_point(text);
        if (!point) fail(Fault::damaged, "text is not UTF-8");
        points += *point;
    }
    return points;
}

void append_code_point(std::string& text, char32_t point) {
    constexpr std::array<unsigned, 4> markers{0x00, 0xC0, 0xE0, 0xF0};
    unsigned more = continuation_bytes(point);
    text += static_cast<char>(markers.at(more) | point >> (6 * more));
    while (more-- > 0) text += static_cast<char>(0x80U | (point >> (6 * more) & 0x3FU));
}

std::size_t find_surrogate(std::string_view text) {
    std::size_t at = text.find('\xED');
    while (at != std::string_view::npos && !starts_with_surrogate(text.substr(at))) at = text.find('\xED', at + 1);
    return at;
}

char32_t take_surrogate(std::string_view& text) {
    const char32_t point =
        0xD000U | (static_cast<unsigned char>(text[1]) & 0x3FU) << 6U | (static_cast<unsigned char>(text[2]) & 0x3FU);
    text.remove_prefix(3);
    return point;
}

std::string surrogates_to_bytes(std::string_view text) {
    std::string bytes;
    for (std::size_t at = find_surrogate(text); at != std::string_view::npos; at = find_surrogate(text)) {
        bytes += text.substr(0, at);
        text.remove_prefix(at);
        const char32_t point = take_surrogate(text);
        if (point >= 0xDC80 && point <= 0xDCFF) {
            bytes += static_cast<char>(point);
        } else {
            append_code_point(bytes, point);
        }
    }
    return bytes.append(text);
}

std::string bytes_to_surrogates(std::string_view bytes) {
    std::string text;
    while (!bytes.empty()) {
        const std::optional<char32_t> point =
            starts_with_surrogate(bytes) ? take_surrogate(bytes) : take_code_point(bytes);
        append_code_point(text, point ? *point : 0xDC00U | static_cast<unsigned char>(bytes.front()));
        if (!point) bytes.remove_prefix(1);
    }
    return text;
}

}  // namespace h5zarr
