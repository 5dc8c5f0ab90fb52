#include "mapping/type_description.hpp"

#include "format/metadata.hpp"
#include "mapping/json_fields.hpp"

namespace h5zarr {
namespace {

constexpr Words order_words{"little", "big", "vax"};
constexpr Words pad_words{"zero", "one", "background"};
constexpr Words norm_words{"implied", "set", "none"};
constexpr Words charset_words{"ascii", "utf8"};
constexpr Words string_pad_words{"nullterm", "nullpad", "spacepad"};
constexpr Words target_words{"object", "region", "any"};

// --- Writing

Json type_json(const NumberType& type) {
    char letter = 'i';
    if (type.kind == Kind::real) letter = 'f';
    if (type.kind == Kind::unsigned_integer) letter = 'u';
    return std::string{type.order == std::endian::big ? '>' : '<', letter} + std::to_string(type.size);
}

Json type_json(const BitsType& type) {
    Json json{{"size", type.size}, {"order", word_for(type.order, order_words)}};
    if (type.precision != 8 * type.size) json.update({{"precision", type.precision}, {"offset", type.offset}});
    if (type.low_pad != H5T_PAD_ZERO || type.high_pad != H5T_PAD_ZERO) {
        json["pad"] = Json::array({word_for(type.low_pad, pad_words), word_for(type.high_pad, pad_words)});
    }
    if (type.type_class == H5T_INTEGER) {
        json.update({{"class", "integer"}, {"signed", type.is_signed}});
    } else if (type.type_class == H5T_FLOAT) {
        const FloatFields& fields = type.fields;
        json.update({{"class", "float"},
                     {"sign", fields.sign_at},
                     {"exponent", {fields.exponent_at, fields.exponent_bits}},
                     {"mantissa", {fields.mantissa_at, fields.mantissa_bits}},
                     {"bias", fields.bias},
                     {"norm", word_for(fields.norm, norm_words)},
                     {"inner_pad", word_for(fields.inner_pad, pad_words)}});
    } else {
        json["class"] = type.type_class == H5T_TIME ? "time" : "bitfield";
    }
    return json;
}

Json type_json(const StringType& type) {
    return {{"class", "string"},
            {"size", type.size == StringType::variable ? Json("variable") : Json(type.size)},
            {"charset", word_for(type.charset, charset_words)},
            {"pad", word_for(type.padding, string_pad_words)}};
}

Json type_json(const OpaqueType& type) {
    return {{"class", "opaque"}, {"size", type.size}, {"tag", text_to_json(type.tag)}};
}

Json type_json(const EnumType& type) {
    Json members = Json::array();
    for (const auto& [name, value] : type.members) members.push_back(Json::array({text_to_json(name), value}));
    return {{"class", "enum"}, {"base", type.base.to_json()}, {"members", std::move(members)}};
}

Json type_json(const CompoundType& type) {
    Json members = Json::array();
    for (const CompoundField& field : type.fields) {
        members.push_back(
            {{"name", text_to_json(field.name)}, {"offset", field.offset}, {"type", field.type.to_json()}});
    }
    return {{"class", "compound"}, {"size", type.size}, {"members", std::move(members)}};
}

Json type_json(const ArrayType& type) {
    return {{"class", "array"}, {"base", type.base.to_json()}, {"shape", type.shape}};
}

Json type_json(const SequenceType& type) { return {{"class", "sequence"}, {"base", type.base.to_json()}}; }

Json type_json(const ComplexType& type) { return {{"class", "complex"}, {"base", type.base.to_json()}}; }

Json type_json(const ReferenceType& type) {
    return {{"class", "reference"}, {"to", word_for(static_cast<int>(type.target), target_words)}};
}

// --- Reading

std::size_t read_size(const Json& number) {
    if (!number.is_number_integer() || number < 0) {
        fail(Fault::damaged, "a type's size or offset of ", number.dump(), " is not a whole number of 0 or more");
    }
    return number.get<std::size_t>();
}

NumberType read_number_type(const Json& json) {
    const DataType number = parse_numpy_type(json);
    const bool is_integer = number.kind == Kind::signed_integer || number.kind == Kind::unsigned_integer;
    if (!is_integer && !(number.kind == Kind::real && ieee_fields(number.size))) {
        fail(Fault::damaged, "unknown type ", json.dump());
    }
    return {number.kind, number.size, number.order};
}

FloatFields read_float_fields(const Json& json) {
    const Json& exponent = json.at("exponent");
    const Json& mantissa = json.at("mantissa");
    FloatFields fields{read_size(json.at("sign")), read_size(exponent.at(0)), read_size(exponent.at(1)),
                       read_size(mantissa.at(0)),  read_size(mantissa.at(1)), json.at("bias").get<std::size_t>()};
    read_word(json.at("norm"), norm_words, fields.norm);
    read_word(json.at("inner_pad"), pad_words, fields.inner_pad);
    return fields;
}

BitsType read_bits_type(const Json& json, H5T_class_t type_class) {
    BitsType type{type_class, read_size(json.at("size"))};
    read_word(json.at("order"), order_words, type.order);
    type.precision = json.contains("precision") ? read_size(json["precision"]) : 8 * type.size;
    if (json.contains("offset")) type.offset = read_size(json["offset"]);
    if (const Json& pad = member(json, "pad"); !pad.is_null()) {
        read_word(pad.at(0), pad_words, type.low_pad);
        read_word(pad.at(1), pad_words, type.high_pad);
    }
    if (type_class == H5T_INTEGER) type.is_signed = json.at("signed") == true;
    if (type_class == H5T_FLOAT) type.fields = read_float_fields(json);
    return type;
}

StringType read_string_type(const Json& json) {
    StringType type;
    if (const Json& size = json.at("size"); size != "variable") {
        type.size = read_size(size);
        if (type.size == 0) fail(Fault::damaged, "a fixed string has a size of 0");
    }
    read_word(json.at("charset"), charset_words, type.charset);
    read_word(json.at("pad"), string_pad_words, type.padding);
    return type;
}

TypeDescription read_base_type(const Json& json) { return TypeDescription::from_json(json.at("base")); }

EnumType read_enum_type(const Json& json) {
    EnumType type{read_base_type(json)};
    for (const Json& pair : json.at("members")) type.members.emplace_back(text_from_json(pair.at(0)), pair.at(1));
    return type;
}

CompoundType read_compound_type(const Json& json) {
    CompoundType type{read_size(json.at("size"))};
    for (const Json& field : json.at("members")) {
        std::string name = text_from_json(field.at("name"));
        const std::size_t offset = read_size(field.at("offset"));
        type.fields.push_back({std::move(name), offset, TypeDescription::from_json(field.at("type"))});
    }
    return type;
}

ArrayType read_array_type(const Json& json) {
    ArrayType type{read_base_type(json)};
    for (const Json& length : json.at("shape")) type.shape.push_back(read_size(length));
    return type;
}

}  // namespace

TypeDescription TypeDescription::from_json(const Json& json) {
    if (json.is_string()) return read_number_type(json);
    const auto& name = json.at("class").get_ref<const std::string&>();
    if (name == "integer") return read_bits_type(json, H5T_INTEGER);
    if (name == "float") return read_bits_type(json, H5T_FLOAT);
    if (name == "bitfield") return read_bits_type(json, H5T_BITFIELD);
    if (name == "time") return read_bits_type(json, H5T_TIME);
    if (name == "string") return read_string_type(json);
    if (name == "opaque") return OpaqueType{read_size(json.at("size")), text_from_json(json.at("tag"))};
    if (name == "compound") return read_compound_type(json);
    if (name == "enum") return read_enum_type(json);
    if (name == "array") return read_array_type(json);
    if (name == "sequence") return SequenceType{read_base_type(json)};
    if (name == "complex") return ComplexType{read_base_type(json)};
    if (name != "reference") fail(Fault::damaged, "unknown type class ", json["class"].dump());
    ReferenceType reference;
    read_word(json.at("to"), target_words, reference.target);
    return reference;
}

Json TypeDescription::to_json() const {
    return visit([](const auto& details) { return type_json(details); });
}

bool TypeDescription::operator==(const TypeDescription& other) const {
    return details_ == other.details_ || (details_ && other.details_ && *details_ == *other.details_);
}

TypeDescription describe_number(const DataType& number) {
    if (number.kind == Kind::boolean) return EnumType{NumberType{Kind::signed_integer, 1}, {{"FALSE", 0}, {"TRUE", 1}}};
    if (number.kind == Kind::complex) {
        const NumberType part{Kind::real, number.size / 2, number.order};
        return CompoundType{number.size, {{"r", 0, part}, {"i", part.size, part}}};
    }
    const bool is_signed = number.kind != Kind::real && number.kind != Kind::unsigned_integer;  // times are too
    return NumberType{is_signed ? Kind::signed_integer : number.kind, number.size,
                      number.size == 1 ? std::endian::little : number.order};
}

std::optional<FloatFields> ieee_fields(std::size_t size) {
    if (size == 2) return FloatFields{15, 10, 5, 0, 10, 15};
    if (size == 4) return FloatFields{31, 23, 8, 0, 23, 127};
    if (size == 8) return FloatFields{63, 52, 11, 0, 52, 1023};
    return std::nullopt;
}

}  // namespace h5zarr
