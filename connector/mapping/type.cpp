// From an HDF5 datatype to its description. make_type.cpp goes the other way.
#include "mapping/type.hpp"

#include <algorithm>

#include "format/metadata.hpp"
#include "hdf5/version.hpp"
#include "mapping/note.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

bool is_machine_size(std::size_t size) { return size == 1 || size == 2 || size == 4 || size == 8; }

/// The parts that integers, floats and bitfields share. Sets `number` if the type uses all its bits.
void describe_bits(hid_t id, Type& type, const char* name, Kind kind) {
    const H5T_order_t order = check(H5Tget_order(id));
    H5T_pad_t low = H5T_PAD_ZERO;
    H5T_pad_t high = H5T_PAD_ZERO;
    check(H5Tget_pad(id, &low, &high));
    const std::size_t precision = H5Tget_precision(id);
    type.description = {{"class", name}, {"size", type.size}, {"order", word_for(order, order_words)}};
    if (precision != 8 * type.size) {
        type.description["precision"] = precision;
        type.description["offset"] = check(H5Tget_offset(id));
    } else if (is_machine_size(type.size) && order != H5T_ORDER_VAX) {
        const bool big = order == H5T_ORDER_BE && type.size > 1;
        type.number = DataType{kind, type.size, big ? std::endian::big : std::endian::little};
    }
    if (low != H5T_PAD_ZERO || high != H5T_PAD_ZERO) {
        type.description["pad"] = Json::array({word_for(low, pad_words), word_for(high, pad_words)});
    }
}

void describe_integer(hid_t id, Type& type) {
    const bool is_signed = check(H5Tget_sign(id)) == H5T_SGN_2;
    describe_bits(id, type, "integer", is_signed ? Kind::signed_integer : Kind::unsigned_integer);
    const bool big_byte = type.size == 1 && type.description["order"] == "big";
    if (type.number && !big_byte && !type.description.contains("pad")) {
        type.description = describe_number(*type.number);
    } else {
        type.description["signed"] = is_signed;
    }
}

void describe_float(hid_t id, Type& type) {
    describe_bits(id, type, "float", Kind::real);
    std::size_t sign = 0;
    std::size_t exponent_at = 0;
    std::size_t mantissa_at = 0;
    FloatLayout layout;
    check(H5Tget_fields(id, &sign, &exponent_at, &layout.exponent_bits, &mantissa_at, &layout.mantissa_bits));
    const std::size_t bias = H5Tget_ebias(id);
    const H5T_norm_t norm = check(H5Tget_norm(id));
    const H5T_pad_t inner = check(H5Tget_inpad(id));
    const auto ieee = ieee_layout(type.size);
    if (!ieee || layout.exponent_bits != ieee->exponent_bits || layout.mantissa_bits != ieee->mantissa_bits ||
        mantissa_at != 0 || exponent_at != ieee->mantissa_bits || norm != H5T_NORM_IMPLIED ||
        bias != (std::size_t{1} << (ieee->exponent_bits - 1)) - 1) {
        type.number.reset();
    }
    if (type.number && inner == H5T_PAD_ZERO && !type.description.contains("pad")) {
        type.description = describe_number(*type.number);
        return;
    }
    type.description.update({{"sign", sign},
                             {"exponent", {exponent_at, layout.exponent_bits}},
                             {"mantissa", {mantissa_at, layout.mantissa_bits}},
                             {"bias", bias},
                             {"norm", word_for(norm, norm_words)},
                             {"inner_pad", word_for(inner, pad_words)}});
}

void add_member(Type& type, Member added) {
    type.has_pointers |= added.type.has_pointers;
    type.has_references |= added.type.has_references;
    type.members.push_back(std::move(added));
}

void describe_with_base(hid_t id, Type& type, const char* name) {
    add_member(type, {"", 0, Type::of(Hid(H5Tget_super(id)))});
    type.description = {{"class", name}, {"base", type.base().description}};
}

std::optional<DataType> complex_of(const Type& part) {
    if (!part.number || part.number->kind != Kind::real || part.size < 4) return std::nullopt;
    return DataType{Kind::complex, 2 * part.size, part.number->order};
}

void describe_enum(hid_t id, Type& type) {
    describe_with_base(id, type, "enum");
    Json members = Json::array();
    std::vector<std::byte> value(type.size);
    const auto count = static_cast<unsigned>(check(H5Tget_nmembers(id)));
    for (unsigned at = 0; at < count; ++at) {
        check(H5Tget_member_value(id, at, value.data()));
        members.push_back(Json::array(
            {text_to_json(take_text(H5Tget_member_name(id, at))), plain_to_json(type.base(), value.data())}));
    }
    type.description["members"] = std::move(members);
    const DataType boolean{Kind::boolean, 1};
    type.number = type.description == describe_number(boolean) ? boolean : type.base().number;
}

void describe_fields(hid_t id, Type& type) {
    Json members = Json::array();
    const auto count = static_cast<unsigned>(check(H5Tget_nmembers(id)));
    for (unsigned at = 0; at < count; ++at) {
        add_member(type, {take_text(H5Tget_member_name(id, at)), H5Tget_member_offset(id, at),
                          Type::of(Hid(H5Tget_member_type(id, at)))});
        const Member& added = type.members.back();
        members.push_back(describe_member(added.name, added.offset, added.type.description));
    }
    type.description = describe_compound(type.size, std::move(members));
    const auto complex = count == 2 ? complex_of(type.base()) : std::nullopt;
    if (complex && type.description == describe_number(*complex)) type.number = complex;
}

void describe_text(hid_t id, Type& type) {
    const H5T_str_t padding = check(H5Tget_strpad(id));
    type.is_variable_text = type.has_pointers = check(H5Tis_variable_str(id)) > 0;
    type.padding = padding;
    type.description = describe_string(type.is_variable_text ? 0 : type.size, check(H5Tget_cset(id)), padding);
}

const char* reference_style(std::size_t size) {
    if (size == sizeof(hobj_ref_t)) return "object";
    return size == sizeof(hdset_reg_ref_t) ? "region" : "any";
}

}  // namespace

Type Type::of(hid_t type) {
    Type found;
    found.type_class = check(H5Tget_class(type));
    found.size = H5Tget_size(type);
    switch (found.type_class) {
        case H5T_INTEGER:
            describe_integer(type, found);
            break;
        case H5T_FLOAT:
            describe_float(type, found);
            break;
        case H5T_BITFIELD:
            describe_bits(type, found, "bitfield", Kind::unsigned_integer);
            break;
        case H5T_TIME:
            describe_bits(type, found, "time", Kind::signed_integer);
            break;
        case H5T_STRING:
            describe_text(type, found);
            break;
        case H5T_OPAQUE:
            found.description = {
                {"class", "opaque"}, {"size", found.size}, {"tag", text_to_json(take_text(H5Tget_tag(type)))}};
            break;
        case H5T_COMPOUND:
            describe_fields(type, found);
            break;
        case H5T_REFERENCE:
            found.has_references = true;
            found.description = {{"class", "reference"}, {"to", reference_style(found.size)}};
            break;
        case H5T_ENUM:
            describe_enum(type, found);
            break;
        case H5T_VLEN:
            describe_with_base(type, found, "sequence");
            found.has_pointers = true;
            break;
        case H5T_ARRAY:
            describe_with_base(type, found, "array");
            found.shape.resize(static_cast<std::size_t>(check(H5Tget_array_ndims(type))));
            check(H5Tget_array_dims2(type, found.shape.data()));
            found.description["shape"] = found.shape;
            break;
        default:
            if (!is_complex_class(found.type_class)) fail(Fault::unsupported, "type class ", int{found.type_class});
            describe_with_base(type, found, "complex");
            found.number = complex_of(found.base());
    }
    return found;
}

const Member* Type::find(const std::string& name) const {
    const auto found = std::ranges::find(members, name, &Member::name);
    return found == members.end() ? nullptr : &*found;
}

bool leaves_fields(const Type& from, const Type& to) {
    if (from.type_class != to.type_class || (to.type_class != H5T_COMPOUND && to.type_class != H5T_ARRAY)) return false;
    return std::ranges::any_of(to.members, [&](const Member& field) {
        const Member* source = from.find(field.name);
        return source == nullptr || leaves_fields(source->type, field.type);
    });
}

// Bools and complex numbers are spelled as h5py spells them.
Json describe_number(const DataType& number) {
    if (number.kind == Kind::boolean) {
        const Json members = Json::array({Json::array({"FALSE", 0}), Json::array({"TRUE", 1})});
        return {{"class", "enum"}, {"base", "<i1"}, {"members", members}};
    }
    if (number.kind == Kind::complex) {
        const Json part = describe_number({Kind::real, number.size / 2, number.order});
        return describe_compound(
            number.size, Json::array({describe_member("r", 0, part), describe_member("i", number.size / 2, part)}));
    }
    char letter = 'i';
    if (number.kind == Kind::real) letter = 'f';
    if (number.kind == Kind::unsigned_integer) letter = 'u';
    return concat(number.order == std::endian::big ? '>' : '<', letter, number.size);
}

Json describe_string(std::size_t size, H5T_cset_t charset, H5T_str_t padding) {
    return {{"class", "string"},
            {"size", size == 0 ? Json("variable") : Json(size)},
            {"charset", word_for(charset, charset_words)},
            {"pad", word_for(padding, string_pad_words)}};
}

Json describe_compound(std::size_t size, Json members) {
    return {{"class", "compound"}, {"size", size}, {"members", std::move(members)}};
}

Json describe_member(const std::string& name, std::size_t offset, Json type) {
    return {{"name", text_to_json(name)}, {"offset", offset}, {"type", std::move(type)}};
}

const char* word_for(int value, Words words) {
    if (value < 0 || value >= std::ssize(words)) fail(Fault::unsupported, "HDF5 gave the unknown setting ", value);
    return words.begin()[value];
}

int value_of_word(const Json& word, Words words) {
    const auto* found = std::ranges::find_if(words, [&](const char* known) { return word == known; });
    if (found == words.end()) fail(Fault::damaged, "unknown word ", word.dump());
    return static_cast<int>(found - words.begin());
}

std::optional<FloatLayout> ieee_layout(std::size_t size) {
    if (size == 2) return FloatLayout{5, 10};
    if (size == 4) return FloatLayout{8, 23};
    if (size == 8) return FloatLayout{11, 52};
    return std::nullopt;
}

}  // namespace h5zarr
