#include "base/printable.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace h5zarr {
namespace {

bool is_control_code(char32_t code) {
    const bool is_break_or_direction = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || is_break_or_direction;
}

}  // namespace

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string shown;
    while (!text.empty()) {
        const auto lead = static_cast<unsigned char>(text.front());
        const auto character = text.substr(0, static_cast<std::size_t>(std::max(1, std::countl_one(lead))));
        if (is_utf8(character) && !is_control_code(to_utf32(character).front())) {
            shown += character;
            text.remove_prefix(character.size());
        } else {
            shown += {'\\', 'x', digits[lead / 16], digits[lead % 16]};
            text.remove_prefix(1);
        }
    }
    return shown;
}

}  // namespace h5zarr
