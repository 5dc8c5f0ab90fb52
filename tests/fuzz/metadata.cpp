// The input is a document of either format, or consolidated metadata.
#include "format/metadata.hpp"

#include "format/consolidated.hpp"
#include "format/nodes.hpp"
#include "target.hpp"

void h5zarr::fuzz(std::string_view input) {
    const Json stored = parse_stored("input", bytes_of(input));
    expect(same_json(parse_json(dump_json(stored, 1)), stored));
    const int format = member(stored, "zarr_format") == 3 ? 3 : 2;
    if (std::optional<Consolidated> consolidated = Consolidated::in(stored, format)) {
        for (const std::string& name : consolidated->members("")) {
            const Lookup lookup = try_lookup([&] { return consolidated->read(name); });
            consolidated->set_pending(name, consolidated->erase_tree(name));
            if (lookup.document) expect(consolidated->put(name, *lookup.document));
        }
    }
    const ArrayMetadata array = parse_array(
        format == 3 ? v3_document("input", stored) : v2_document("input", true, stored, member(stored, "attributes")));
    expect(array.keys.parse(array.keys.key(array.shape), array.shape.size()) == array.shape);
    if (array.type.size > 4096) return;
    const ArrayMetadata again = parse_array(array_document(array));
    expect(again.shape == array.shape && again.type == array.type);
}
