#include <charconv>

#include "format/metadata.hpp"

namespace h5zarr {

std::string KeyEncoding::key(std::span<const Index> chunk) const {
    std::string text = prefixed ? "c" : "";
    for (const Index position : chunk) {
        if (!text.empty()) text += separator;
        text += std::to_string(position);
    }
    return text.empty() ? "0" : text;
}

std::optional<ChunkIndex> KeyEncoding::parse(std::string_view text, std::size_t rank) const {
    ChunkIndex chunk(rank);
    std::size_t at = prefixed ? 2 : 0;
    for (Index& position : chunk) {
        if (at >= text.size()) return std::nullopt;
        const char* end = std::from_chars(text.data() + at, text.data() + text.size(), position).ptr;
        at = static_cast<std::size_t>(end - text.data()) + 1;
    }
    return key(chunk) == text ? std::optional(chunk) : std::nullopt;
}

}  // namespace h5zarr
