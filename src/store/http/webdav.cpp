#include "store/http/webdav.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "store/keys.hpp"
#include "store/remote/reader.hpp"
#include "store/remote/xml.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {
namespace {

/// The decoded path of an href, which is a path or a whole URL, with no slash at either end.
std::string path_of_href(std::string_view href) {
    const auto url = Url::parse(trimmed(href));
    return percent_decode(trimmed(url ? std::string_view(url->path) : trimmed(href), "/"));
}

}  // namespace

Request propfind_request(const std::string& folder) {
    constexpr std::string_view wanted =
        R"(<?xml version="1.0" encoding="utf-8"?><propfind xmlns="DAV:">)"
        "<prop><resourcetype/><getcontentlength/><getetag/><getlastmodified/></prop></propfind>";
    return {.method = "PROPFIND",
            .target = Get{.key = as_prefix(folder), .size_limit = listing_size_limit},
            .headers = {"Depth: 1", "Content-Type: application/xml"},
            .body = bytes_of(wanted)};
}

std::vector<Entry> parse_propfind(const Request& request, const Response& response, const std::string& folder_url) {
    const pugi::xml_document document = parse_xml(response);
    if (!is_named(document.document_element(), "multistatus")) {
        fail(Fault::other, describe(request), " failed: the answer is not a WebDAV listing");
    }
    std::vector<Entry> found;
    for (const pugi::xml_node& item : document.document_element()) {
        if (!is_named(item, "response")) continue;
        found.push_back({path_of_href(find_named(item, "href").child_value()), !find_named(item, "collection").empty(),
                         find_named(item, "getcontentlength").text().as_ullong(),
                         version_of_etag(find_named(item, "getetag").child_value(),
                                         find_named(item, "getlastmodified").child_value())});
    }
    // Behind a proxy or a redirect the server knows the folder by another path: the shortest in its answer.
    std::string folder = path_of_href(folder_url);
    const auto is_inside = [&](const Entry& entry) { return !entry.name.empty() && parent_of(entry.name) == folder; };
    if (!found.empty() && std::ranges::none_of(found, is_inside)) {
        folder = std::ranges::min(found, {}, [](const Entry& entry) { return entry.name.size(); }).name;
    }
    std::vector<Entry> entries;
    for (const Entry& entry : found) {
        std::string name = last_name_of(entry.name);
        if (is_inside(entry) && is_valid_key(name))
            entries.push_back({std::move(name), entry.is_folder, entry.size, entry.version});
    }
    return entries;
}

}  // namespace h5zarr::remote
