#pragma once

#include <pugixml.hpp>
#include <string_view>

#include "store/remote/message.hpp"

namespace h5zarr::remote {

/// The largest answer to one listing request that we take.
inline constexpr std::uint64_t listing_size_limit = 256 << 20;

/// The response's body as XML; an empty document where it is not that.
inline pugi::xml_document parse_xml(const Response& response) {
    pugi::xml_document document;
    if (!document.load_buffer(response.body.data(), response.body.size())) document.reset();
    return document;
}

/// Whether an element has this name, whatever its namespace prefix.
inline bool is_named(const pugi::xml_node& node, std::string_view name) {
    const std::string_view full = node.name();
    return full.substr(full.find(':') + 1) == name;
}

/// The first element of this name, at any depth.
inline pugi::xml_node find_named(const pugi::xml_node& node, std::string_view name) {
    return node.find_node([name](const pugi::xml_node& below) { return is_named(below, name); });
}

}  // namespace h5zarr::remote
