#include "tree/record.hpp"

namespace h5zarr {

LinkFields link_fields(const Link& link) {
    return {link.key == link.name ? std::nullopt : std::optional(link.name), link.order, link.has_utf8_name};
}

Document record_document(const Link& link, int format, const std::string& writer) {
    const Note note{NoteKind::link_record, link_fields(link), RequiredField(LinkRecord{link.type, link.value, writer})};
    Document record = group_document(format);
    write_note(record.attributes, note);
    return record;
}

std::string record_path(const Link& link) { return stored_path(link, true); }

}  // namespace h5zarr
