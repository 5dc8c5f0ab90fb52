#include "mapping/note.hpp"

#include "mapping/attribute.hpp"
#include "mapping/dataset.hpp"
#include "mapping/malformed.hpp"
#include "mapping/value.hpp"
#include "target.hpp"

namespace h5zarr {
namespace {

/// A value that fits its type must be written back as it was read.
void decode_value(const Attribute& attribute) {
    constexpr std::size_t max_element_bytes = 1 << 16;
    const Type type = Type::of(make_type(attribute.type));
    if (attribute.extent.is_null || !type.is_plain() || type.size > max_element_bytes) return;
    unnest(attribute.value, attribute.extent.shape, [&](Index, const Json& item) {
        std::vector<std::byte> first(type.size);
        std::vector<std::byte> second(type.size);
        plain_from_json(item, type, first.data());
        plain_from_json(plain_to_json(type, first.data()), type, second.data());
        expect(first == second);
    });
}

}  // namespace

// The input is an array's v3 document, with its note as JSON rather than as text, so that mutations reach into it.
void fuzz(std::string_view input) {
    const std::string name(input.substr(0, input.find('\0')));
    if (!name.empty()) expect(is_truncated_key(member_key(name, 3)) || unescape_name(member_key(name, 3)) == name);

    Document document{.is_array = true, .metadata = parse_json(input)};
    if (!member(document.metadata, "attributes").is_object()) return;
    document.attributes = document.metadata["attributes"];
    document.attributes[reserved_name] = dump_json(member(document.attributes, reserved_name));
    const Note note = read_note(document.attributes);
    if (const TypeDescription* type = note.type.get()) {
        const Json written = type->to_json();
        expect(dump_json(TypeDescription::from_json(written).to_json()) == dump_json(written));
    }
    try_apply([&] {
        const DatasetMapping mapping = DatasetMapping::for_stored(document, note, false);
        expect(mapping.encoding.type == mapping.metadata.type);
    });
    for (const AttributeEntry& entry : note.attributes) {
        try_apply([&] {
            if (const auto attribute = noted_attribute(entry, document.attributes)) decode_value(*attribute);
        });
    }
    for (const Attribute& attribute :
         plain_attributes(document.attributes, {}, [](const std::string&) { return false; })) {
        decode_value(attribute);
    }
}

}  // namespace h5zarr
