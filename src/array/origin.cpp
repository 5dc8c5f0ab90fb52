#include "array/origin.hpp"

#include <algorithm>

namespace h5zarr {
namespace {

/// Whether two codec settings are equal, ignoring members that only one has: a tool that rewrites a document may spell
/// out its defaults. The codecs vlen-utf8 and vlen-bytes count as the same.
bool is_same_setting(const Json& a, const Json& b) {
    if (a.is_array() && b.is_array()) return std::ranges::equal(a, b, is_same_setting);
    if (a.is_string() && b.is_string() && a.get_ref<const std::string&>().starts_with("vlen-")) return true;
    if (!a.is_object() || !b.is_object()) return a.is_null() || b.is_null() || a == b || same_json(a, b);
    return std::ranges::all_of(a.get_ref<const Json::object_t&>(), [&](const auto& entry) {
        return is_same_setting(entry.second, member(b, entry.first));
    });
}

}  // namespace

ArrayOrigin ArrayOrigin::of(const Lookup& lookup, std::string instance) {
    const Document& document = lookup.document.value();
    const bool may_nest_keys = document.format == 2 && member(document.metadata, "shape").size() > 1 &&
                               member(document.metadata, "dimension_separator").is_null();
    return {lookup.is_consolidated ? Source::consolidated : Source::document, std::move(instance), lookup.version,
            may_nest_keys};
}

std::string instance_of(const Document& document) {
    const Json& text = member(document.attributes, "_hdf5");
    Json note;
    if (text.is_string()) attempt([&] { note = parse_json(text.get_ref<const std::string&>()); });
    const Json& id = member(note, "instance");
    return id.is_string() ? id.get<std::string>() : "";
}

bool is_same_encoding(const ArrayMetadata& a, const ArrayMetadata& b) {
    return same_layout(a, b) && std::ranges::equal(a.codecs, b.codecs, is_same_setting, &CodecSpec::configuration,
                                                   &CodecSpec::configuration);
}

}  // namespace h5zarr
