#include "tree/record.hpp"

#include "base/text.hpp"
#include "mapping/note.hpp"

namespace h5zarr {

Json link_fields(const Link& link) {
    Json fields = Json::object();
    if (link.key != link.name) fields["name"] = text_to_json(link.name);
    if (link.order) fields["order"] = *link.order;
    if (link.has_utf8_name) fields["utf8"] = true;
    return fields;
}

void read_link_fields(const Json& note, Link& link) {
    if (member(note, "order").is_number_integer()) link.order = note["order"].get<std::int64_t>();
    link.has_utf8_name = member(note, "utf8") == true;
    if (member(note, "kind") != "link") return;
    const Json& type = note.at("link");
    if (type == "soft") {
        link.type = H5L_TYPE_SOFT;
        link.value = text_from_json(note.at("path"));
    } else if (type == "external") {
        link.type = H5L_TYPE_EXTERNAL;
        link.value = concat('\0', text_from_json(note.at("file")), '\0', text_from_json(note.at("path")), '\0');
    } else if (type != "hard") {
        if (!(type >= H5L_TYPE_UD_MIN && type <= H5L_TYPE_MAX)) fail(Fault::damaged, "unknown link type ", type.dump());
        link.type = static_cast<H5L_type_t>(type.get<int>());
        link.value = from_base64(note.at("value").get<std::string>());
    }
}

Document record_document(const Link& link, int format, const std::string& writer) {
    Json note = link_fields(link);
    note["kind"] = "link";
    if (link.type == H5L_TYPE_HARD) {
        note.update({{"link", "hard"}, {"writer", writer}});
    } else if (link.type == H5L_TYPE_SOFT) {
        note.update({{"link", "soft"}, {"path", text_to_json(link.value)}});
    } else if (const auto external = link.external_target()) {
        note.update(
            {{"link", "external"}, {"file", text_to_json(external->first)}, {"path", text_to_json(external->second)}});
    } else {
        note.update({{"link", int{link.type}}, {"value", to_base64(link.value)}});
    }
    Document record = group_document(format);
    write_note(record.attributes, std::move(note));
    return record;
}

std::string record_path(const Link& link) { return stored_path(link, true); }

}  // namespace h5zarr
