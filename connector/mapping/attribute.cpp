// Attributes that we write, and read back through their entries in the note. plain_attribute.cpp reads the others.
#include "mapping/attribute.hpp"

#include <algorithm>
#include <cmath>

#include "base/buffer.hpp"
#include "base/text.hpp"
#include "format/nczarr.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

bool is_one_of(const std::string& name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool is_shown_bare(const Attribute& attribute, const AttributeOwner& owner) {
    const bool is_cf = is_one_of(attribute.name, {"_FillValue", "missing_value", "scale_factor", "add_offset"});
    return attribute.extent.shape == Shape{1} && !attribute.value[0].is_array() && (is_cf || owner.is_netcdf);
}

/// `_FillValue` as xarray reads it. Null where xarray would fail on it, or has no need of it.
Json fill_for_xarray(const Json& value, const AttributeOwner& owner) {
    const Kind kind = owner.array->type.kind;
    if (kind == Kind::boolean) return value.is_boolean() ? value : Json();
    if (kind == Kind::signed_integer || kind == Kind::unsigned_integer) return value.is_number() ? value : Json();
    if (owner.format == 2) return value.is_number() || kind == Kind::text ? value : Json();
    const DataType real{Kind::real, sizeof(double)};
    const auto encode = [&](const Json& part) -> Json {
        const bool is_real = part.is_number() || part == "NaN" || part == "Infinity" || part == "-Infinity";
        return is_real ? Json(to_base64(fill_from_json(real, part, 3))) : Json();
    };
    if (kind == Kind::real) return encode(value);
    if (kind != Kind::complex || !value.is_array() || value.size() != 2) return {};
    return Json::array({encode(value[0]), encode(value[1])});
}

/// In v2 xarray masks `fill_value`. So a zero fill value is stored as null, unless `_FillValue` is zero too.
void spell_zero_fill(Document& document, const DataType& type, bool masked) {
    if (document.format != 2 || type.kind > Kind::complex || nczarr_record(document).is_object()) return;
    const std::string fill = fill_from_json(type, member(document.metadata, "fill_value"), 2);
    if (fill.find_first_not_of('\0') != std::string::npos) return;
    document.metadata["fill_value"] = masked ? fill_to_json(type, fill, 2) : Json();
}

/// The key of NCZarr's table of attribute types, which it omits where a node has no attributes. Null if not NCZarr's.
const char* nczarr_table_key(const Document& document) {
    for (const char* key : {"_nczarr_attr", "_NCZARR_ATTR"}) {
        if (member(document.attributes, key).is_object()) return key;
    }
    if (!nczarr_record(document).is_object()) return nullptr;
    const bool is_upper = document.metadata.contains("_NCZARR_ARRAY") || document.metadata.contains("_NCZARR_GROUP");
    return is_upper ? "_NCZARR_ATTR" : "_nczarr_attr";
}

/// An attribute's type as NCZarr spells it; null where NCZarr has none, and must go by the JSON.
Json nczarr_type(const TypeDescription& type, const Json& plain, bool has_string_types) {
    if (const auto* number = type.as<NumberType>()) {
        return number->kind == Kind::real && number->size == 2 ? Json("<f4") : type.to_json();
    }
    if (!has_string_types) return {};
    if (plain.is_string() || plain.empty()) return ">S1";
    const bool is_words = plain.is_array() && std::ranges::all_of(plain, &Json::is_string);
    return is_words ? Json("|S128") : Json();
}

/// A null `type` takes the attribute out of the table.
void set_nczarr_type(Document& document, const std::string& key, const TypeDescription* type, const Json& plain) {
    const char* table = nczarr_table_key(document);
    if (table == nullptr) return;
    const Json spelled =
        type == nullptr ? Json() : nczarr_type(*type, plain, table == std::string_view("_nczarr_attr"));
    const bool has_types = member(member(document.attributes, table), "types").is_object();
    if (spelled.is_null()) {
        if (has_types) document.attributes[table]["types"].erase(key);
    } else if (has_types) {
        document.attributes[table]["types"][key] = spelled;
    } else {
        document.attributes[table] = {{"types", {{key, spelled}}}};
    }
}

bool is_variable_string(const TypeDescription& type) {
    const auto* string = type.as<StringType>();
    return string != nullptr && string->size == StringType::variable;
}

/// Whether a program has written back, unchanged, the attribute that it was shown for another tool's JSON. h5py does
/// not keep the padding or character set of a string that it writes back.
bool is_written_back(const Attribute& attribute, const Attribute& shown) {
    return attribute.named_type.empty() && !attribute.extent.is_null && attribute.extent.shape == shown.extent.shape &&
           (attribute.type == shown.type || (is_variable_string(attribute.type) && is_variable_string(shown.type))) &&
           same_json(attribute.value, shown.value);
}

}  // namespace

bool is_bookkeeping(const std::string& name, const Json& value) {
    if (name == "CLASS") return value == "DIMENSION_SCALE";
    return is_one_of(name, {"DIMENSION_LIST", "REFERENCE_LIST", "DIMENSION_LABELS", "_Netcdf4Dimid",
                            "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict"});
}

std::optional<Attribute> noted_attribute(const AttributeEntry& entry, const Json& attributes) {
    if (!entry.type || entry.name.empty() || entry.name.find('\0') != std::string::npos) return std::nullopt;
    Attribute attribute{entry.name, *entry.type, entry.extent, {}, entry.has_utf8_name, entry.named_type};
    auto plain = attributes.find(key_of_attribute(attributes, attribute.name));
    // The first release did not escape the names that NCZarr reserves.
    if (plain == attributes.end() && is_nczarr_key(attribute.name)) plain = attributes.find(attribute.name);
    const bool is_shown = plain != attributes.end();
    if (entry.value) {
        if (is_shown != entry.shown.has_value()) return std::nullopt;
        if (entry.shown && *plain != *entry.shown && !same_json(*plain, *entry.shown)) return std::nullopt;
        attribute.value = *entry.value;
        return attribute;
    }
    if (!is_shown || (attribute.extent.is_null && !plain->is_null())) return std::nullopt;
    attribute.value = entry.is_bare ? Json::array({*plain}) : *plain;
    return attribute;
}

AttributeEntry put_attribute(Document& document, const Attribute& attribute, const AttributeOwner& owner) {
    const std::string key = key_of_attribute(document.attributes, attribute.name);
    const bool is_fill = attribute.name == "_FillValue" && owner.array != nullptr;
    const bool is_hidden =
        is_bookkeeping(attribute.name, attribute.value) || (attribute.name == "NAME" && owner.is_scale);
    const bool bare = is_shown_bare(attribute, owner);
    const Json& own = bare ? attribute.value[0] : attribute.value;
    AttributeEntry entry{attribute.name, attribute.type, attribute.named_type, attribute.extent,
                         attribute.has_utf8_name};

    if (document.attributes.contains(key) && !is_fill && !is_hidden && !same_json(document.attributes[key], own) &&
        is_written_back(attribute, plain_attribute(document.attributes, key, owner))) {
        return {attribute.name};
    }
    const bool is_nczarr = nczarr_table_key(document) != nullptr;
    // netCDF-C's own attribute in an NCZarr store stays where netCDF-C looks for it.
    if (is_hidden && !(is_nczarr && attribute.name == "_NCProperties")) {
        remove_attribute(document, attribute.name, owner);
        entry.value.emplace(attribute.value);
        return entry;
    }

    Json plain = own;
    keep_visible_text(attribute.type, plain);
    if (std::optional<Json> json = json_in(attribute)) {
        plain = std::move(*json);
        if (is_written_back(attribute, plain_attribute({{key, plain}}, key, {}))) entry = {attribute.name};
    }
    if (is_fill) {
        spell_zero_fill(document, owner.array->type, plain == 0);
        if (!is_nczarr) plain = fill_for_xarray(plain, owner);
    }
    if (entry.type && (is_fill || !same_json(plain, own))) {
        entry.value.emplace(attribute.value);
        if (is_fill && plain.is_null()) {
            document.attributes.erase(key);
            return entry;
        }
        entry.shown.emplace(plain);
    } else if (bare && entry.type) {
        entry.is_bare = true;
    }
    set_nczarr_type(document, key, &attribute.type, plain);
    document.attributes[key] = std::move(plain);
    return entry;
}

void remove_attribute(Document& document, const std::string& name, const AttributeOwner& owner) {
    const std::string key = key_of_attribute(document.attributes, name);
    document.attributes.erase(key);
    set_nczarr_type(document, key, nullptr, {});
    if (name == "_FillValue" && owner.array != nullptr) spell_zero_fill(document, owner.array->type, false);
}

}  // namespace h5zarr
