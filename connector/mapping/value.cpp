#include "mapping/value.hpp"

#include <algorithm>
#include <cstring>

#include "base/buffer.hpp"
#include "base/text.hpp"
#include "format/metadata.hpp"
#include "mapping/json_fields.hpp"
#include "mapping/keys.hpp"

namespace h5zarr {
namespace {

[[noreturn]] void fail_to_fit(const Json& value, const Type& type) {
    constexpr std::size_t shown_bytes = 80;
    fail(Fault::damaged, "the value ", dump_json(value).substr(0, shown_bytes), " does not fit the type ",
         type.description.to_json().dump().substr(0, shown_bytes));
}

Json nest_from(std::span<const Index> shape, Index& next, const std::function<Json(Index)>& element) {
    if (shape.empty()) return element(next++);
    Json list = Json::array();
    for (Index at = 0; at < shape.front(); ++at) list.push_back(nest_from(shape.subspan(1), next, element));
    return list;
}

void unnest_from(const Json& lists, std::span<const Index> shape, Index& next,
                 const std::function<void(Index, const Json&)>& element) {
    if (shape.empty()) return element(next++, lists);
    if (!lists.is_array() || lists.size() != shape.front()) fail(Fault::damaged, "a list has the wrong length");
    for (const Json& item : lists) unnest_from(item, shape.subspan(1), next, element);
}

char pad_byte(const Type& type) { return type.padding == H5T_STR_SPACEPAD ? ' ' : '\0'; }

/// A bool's byte may hold a number other than 0 or 1, which is then spelled as the enum's base integer.
const DataType& number_type(const Type& type, bool is_zero_or_one) {
    return type.number->kind == Kind::boolean && !is_zero_or_one ? *type.base().number : *type.number;
}

void check_fields(const Json& value, const Type& type) {
    const auto is_field = [&](const auto& item) { return type.find(unescape_name(item.key())) != nullptr; };
    if (!value.is_object()) fail_to_fit(value, type);
    for (const auto& item : value.items()) {
        if (!is_field(item)) fail_to_fit(value, type);
    }
}

/// The bytes of the sequences in a value, or in `rank` levels of lists of values.
Index sequence_bytes(const Type& type, const Json& value, std::size_t rank) {
    if (!type.has_pointers) return 0;
    Index bytes = 0;
    if (rank > 0) {
        for (const Json& item : value) bytes += sequence_bytes(type, item, rank - 1);
    } else if (type.type_class == H5T_VLEN) {
        bytes = value.size() * type.base().size + sequence_bytes(type.base(), value, 1);
    } else if (type.type_class == H5T_ARRAY) {
        bytes = sequence_bytes(type.base(), value, type.shape.size());
    } else {
        for (const Member& field : type.members)
            bytes += sequence_bytes(field.type, member(value, attribute_key(field.name)), 0);
    }
    return bytes;
}

}  // namespace

Index decoded_bytes(const Type& type, const Json& value, const Extent& extent) {
    constexpr Index vast = Index{1} << 62;
    return std::min(checked_product(extent.size(), type.size), vast) + sequence_bytes(type, value, extent.shape.size());
}

Json nest(const Shape& shape, const std::function<Json(Index)>& element) {
    Index next = 0;
    return nest_from(shape, next, element);
}

void unnest(const Json& lists, const Shape& shape, const std::function<void(Index, const Json&)>& element) {
    Index next = 0;
    unnest_from(lists, shape, next, element);
}

Json plain_to_json(const Type& type, const std::byte* in) {
    const std::string_view bytes = text_of({in, type.size});
    if (type.number) return fill_to_json(number_type(type, in[0] <= std::byte{1}), bytes, 3);
    if (type.type_class == H5T_STRING) return text_to_json(bytes.substr(0, bytes.find_last_not_of(pad_byte(type)) + 1));
    if (type.type_class == H5T_ARRAY) {
        return nest(type.shape, [&](Index at) { return plain_to_json(type.base(), in + at * type.base().size); });
    }
    if (type.type_class != H5T_COMPOUND) return to_base64(bytes);
    Json fields = Json::object();
    for (const Member& field : type.members) {
        fields[attribute_key(field.name)] = plain_to_json(field.type, in + field.offset);
    }
    return fields;
}

void plain_from_json(const Json& value, const Type& type, std::byte* out) {
    std::string bytes;
    if (type.number) {
        const DataType& number = number_type(type, value.is_boolean());
        bytes = fill_from_json(number, value, 3);
        if (fill_to_json(number, bytes, 3) != value) fail_to_fit(value, type);
    } else if (type.type_class == H5T_STRING) {
        bytes = text_from_json(value);
        if (bytes.size() < type.size) bytes.resize(type.size, pad_byte(type));
    } else if (type.type_class == H5T_ARRAY) {
        return unnest(value, type.shape, [&](Index at, const Json& item) {
            plain_from_json(item, type.base(), out + at * type.base().size);
        });
    } else if (type.type_class == H5T_COMPOUND) {
        if (value.size() != type.members.size()) fail_to_fit(value, type);
        for (const Member& field : type.members) {
            plain_from_json(member(value, attribute_key(field.name)), field.type, out + field.offset);
        }
        return;
    } else if (value.is_string()) {
        bytes = from_base64(value.get_ref<const std::string&>());
    }
    if (bytes.size() != type.size) fail_to_fit(value, type);
    std::ranges::copy(bytes_of(bytes), out);
}

std::string_view visible_text(std::string_view bytes, H5T_str_t padding) {
    if (padding == H5T_STR_NULLTERM) return bytes.substr(0, bytes.find('\0'));
    if (padding == H5T_STR_SPACEPAD) bytes = bytes.substr(0, bytes.find_last_not_of(' ') + 1);
    return bytes.substr(0, bytes.find_last_not_of('\0') + 1);
}

void keep_visible_text(const TypeDescription& type, Json& value) {
    if (value.is_null()) return;
    if (const auto* array = type.as<ArrayType>()) return keep_visible_text(array->base, value);
    if (const auto* sequence = type.as<SequenceType>()) return keep_visible_text(sequence->base, value);
    const auto* string = type.as<StringType>();
    const auto* compound = type.as<CompoundType>();
    if ((string != nullptr || compound != nullptr) && value.is_array()) {
        for (Json& item : value) keep_visible_text(type, item);
    } else if (string != nullptr && string->size != StringType::variable && string->padding != H5T_STR_NULLPAD) {
        value = text_to_json(visible_text(text_from_json(value), string->padding));
    } else if (compound != nullptr && value.is_object()) {
        for (const CompoundField& field : compound->fields) {
            const auto found = value.find(attribute_key(field.name));
            if (found != value.end()) keep_visible_text(field.type, *found);
        }
    }
}

ValueCodec::ValueCodec(ReferenceCodec& references, hid_t dxpl) : references_(references), dxpl_(dxpl) {
    if (dxpl != H5P_DEFAULT) check(H5Pget_vlen_mem_manager(dxpl, &allocate_, &allocator_state_, nullptr, nullptr));
}

ValueCodec::Route ValueCodec::route(const Type& declared, const Type& memory) {
    const auto [known, is_new] = routes_.try_emplace({&declared, &memory}, Route::convert);
    if (!is_new) return known->second;
    if (declared.is_plain()) {
        if (declared.description == memory.description) known->second = Route::plain;
    } else if (declared.type_class == memory.type_class && declared.is_variable_text == memory.is_variable_text &&
               declared.shape == memory.shape) {
        known->second = Route::parts;
    }
    return known->second;
}

hid_t ValueCodec::id_of(const Type& type) {
    Hid& id = ids_[&type];
    if (!id.is_open()) id = make_type(type.description);
    return id;
}

void* ValueCodec::allocate(std::size_t size) {
    void* memory = allocate_ != nullptr ? allocate_(size, allocator_state_) : H5allocate_memory(size, false);
    if (memory == nullptr) throw std::bad_alloc();
    return std::memset(memory, 0, size);
}

void ValueCodec::encode(const Type& declared, const Type& memory, const std::byte* in, Json& out) {
    const Route way = route(declared, memory);
    if (way == Route::parts) return encode_parts(declared, memory, in, out);
    if (way == Route::plain) {
        out = plain_to_json(declared, in);
        return;
    }
    std::vector<std::byte> element(std::max(declared.size, memory.size));
    std::vector<std::byte> before(element.size());
    std::copy_n(in, memory.size, element.begin());
    if (declared.is_plain() && !out.is_null()) plain_from_json(out, declared, before.data());
    check(H5Tconvert(id_of(memory), id_of(declared), 1, element.data(), before.data(), H5P_DEFAULT));
    encode(declared, declared, element.data(), out);
    if (!declared.is_plain()) reclaim(id_of(declared), 1, element.data());
}

void ValueCodec::encode_parts(const Type& declared, const Type& memory, const std::byte* in, Json& out) {
    const auto encode_item = [&](const std::byte* items, Index at, Json item) {
        encode(declared.base(), memory.base(), items + at * memory.base().size, item);
        return item;
    };
    if (declared.is_variable_text) {
        const auto* text = load_unaligned<const char*>(in);
        out = text == nullptr ? Json() : text_to_json(text);
    } else if (declared.type_class == H5T_REFERENCE) {
        out = references_.encode(in, memory.size);
    } else if (declared.type_class == H5T_VLEN) {
        const auto sequence = load_unaligned<hvl_t>(in);
        out = nest({sequence.p == nullptr ? 0 : sequence.len},
                   [&](Index at) { return encode_item(static_cast<const std::byte*>(sequence.p), at, {}); });
    } else if (declared.type_class == H5T_ARRAY) {
        std::vector<Json> before(volume(declared.shape));
        if (!out.is_null()) unnest(out, declared.shape, [&](Index at, const Json& item) { before[at] = item; });
        out = nest(declared.shape, [&](Index at) { return encode_item(in, at, std::move(before[at])); });
    } else {
        for (const Member& field : declared.members) {
            Json& slot = out[attribute_key(field.name)];
            if (const Member* given = memory.find(field.name))
                encode(field.type, given->type, in + given->offset, slot);
        }
    }
}

void ValueCodec::decode(const Json& value, const Type& declared, const Type& memory, std::byte* out) {
    const Route way = route(declared, memory);
    if (way == Route::parts) return decode_parts(value, declared, memory, out);
    if (way == Route::plain) {
        std::fill_n(out, declared.size, std::byte{});
        if (!value.is_null()) plain_from_json(value, declared, out);
        return;
    }
    if (declared.has_references) fail(Fault::other, "references cannot be converted to the type in memory");
    Elements source(id_of(declared), 1);
    ValueCodec(references_, H5P_DEFAULT).decode(value, declared, declared, source.at(0));
    std::vector<std::byte> element(std::max(declared.size, memory.size));
    std::vector<std::byte> before(element.size());
    std::copy_n(source.at(0), declared.size, element.begin());
    std::copy_n(out, memory.size, before.begin());
    check(H5Tconvert(id_of(declared), id_of(memory), 1, element.data(), before.data(), dxpl_));
    std::copy_n(element.begin(), memory.size, out);
}

void ValueCodec::decode_parts(const Json& value, const Type& declared, const Type& memory, std::byte* out) {
    const auto decode_items = [&](const Shape& shape, std::byte* items) {
        const auto decode_item = [&](Index at, const Json& item) {
            decode(item, declared.base(), memory.base(), items + at * memory.base().size);
        };
        if (!value.is_null()) return unnest(value, shape, decode_item);
        for (Index at = 0; at < volume(shape); ++at) decode_item(at, value);
    };
    if (declared.is_variable_text) {
        void* copy = nullptr;
        if (!value.is_null()) {
            const std::string text = text_from_json(value);
            if (text.find('\0') != std::string::npos) fail_to_fit(value, declared);
            copy = std::memcpy(allocate(text.size() + 1), text.c_str(), text.size() + 1);
        }
        store_unaligned(out, copy);
    } else if (declared.type_class == H5T_REFERENCE) {
        std::fill_n(out, memory.size, std::byte{});
        if (!value.is_null()) references_.decode(value, out, memory.size);
    } else if (declared.type_class == H5T_VLEN) {
        const std::size_t length = value.size();
        const hvl_t sequence{length, length == 0 ? nullptr : allocate(checked_product(length, memory.base().size))};
        store_unaligned(out, sequence);
        decode_items({length}, static_cast<std::byte*>(sequence.p));
    } else if (declared.type_class == H5T_ARRAY) {
        decode_items(declared.shape, out);
    } else {
        if (!value.is_null()) check_fields(value, declared);
        for (const Member& wanted : memory.members) {
            if (const Member* field = declared.find(wanted.name)) {
                decode(member(value, attribute_key(wanted.name)), field->type, wanted.type, out + wanted.offset);
            }
        }
    }
}

Elements::Elements(hid_t type, Index count)
    : type_(type), count_(count), size_(H5Tget_size(type)), bytes_(std::max<Index>(1, checked_product(count, size_))) {}

Elements::~Elements() { reclaim(type_, count_, bytes_.data()); }

void reclaim(hid_t type, Index count, void* elements) noexcept {
    const H5T_class_t type_class = H5Tget_class(type);
    if (count == 0 || type_class == H5T_INTEGER || type_class == H5T_FLOAT) return;
    const Hid space = Hid::if_valid(H5Screate_simple(1, &count, nullptr));
    H5Treclaim(type, space, H5P_DEFAULT, elements);
}

}  // namespace h5zarr
