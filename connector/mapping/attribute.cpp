// Attributes that we write, and read back through their entries in the note. plain_attribute.cpp reads the others.
#include "mapping/attribute.hpp"

#include <algorithm>
#include <cmath>

#include "base/buffer.hpp"
#include "base/text.hpp"
#include "mapping/creation.hpp"
#include "mapping/note.hpp"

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

/// In v2 xarray masks `fill_value`, so a zero is spelled out only while `_FillValue` asks for that.
void spell_zero_fill(Document& document, const ArrayMetadata& array, bool masked) {
    const bool is_number = array.type.kind <= Kind::complex;
    if (document.format != 2 || !is_number || array.fill.find_first_not_of('\0') != std::string::npos) return;
    document.metadata["fill_value"] = masked ? fill_to_json(array.type, array.fill, 2) : Json();
}

/// NCZarr's table of attribute types, where the document has one.
Json* nczarr_types(Document& document) {
    const bool has_table = member(member(document.attributes, "_nczarr_attr"), "types").is_object();
    return has_table ? &document.attributes["_nczarr_attr"]["types"] : nullptr;
}

}  // namespace

bool is_bookkeeping(const Attribute& attribute) {
    if (attribute.name == "CLASS") return attribute.value == "DIMENSION_SCALE";
    return is_one_of(attribute.name, {"DIMENSION_LIST", "REFERENCE_LIST", "DIMENSION_LABELS", "_Netcdf4Dimid",
                                      "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict"});
}

std::optional<Attribute> noted_attribute(const Json& entry, const Json& attributes) {
    Attribute attribute{text_from_json(entry.at("name")), entry.at("type")};
    if (attribute.name.empty() || attribute.name.find('\0') != std::string::npos) return std::nullopt;
    attribute.has_utf8_name = member(entry, "utf8") == true;
    attribute.named_type = entry.value("named_type", "");
    attribute.extent.is_null = member(entry, "shape") == "null";
    if (member(entry, "shape").is_array()) entry["shape"].get_to(attribute.extent.shape);
    attribute.extent.max_shape = limits_from_json(member(entry, "max_shape"));
    if (!attribute.extent.max_shape.empty() && attribute.extent.max_shape.size() != attribute.extent.shape.size()) {
        fail(Fault::damaged, "the ranks differ");
    }

    const auto plain = attributes.find(attribute_key(attribute.name));
    const bool is_shown = plain != attributes.end();
    if (entry.contains("value")) {
        if (is_shown != entry.contains("shown") || (is_shown && *plain != entry["shown"])) return std::nullopt;
        attribute.value = entry["value"];
        return attribute;
    }
    if (!is_shown || (attribute.extent.is_null && !plain->is_null())) return std::nullopt;
    attribute.value = member(entry, "bare") == true ? Json::array({*plain}) : *plain;
    return attribute;
}

Json put_attribute(Document& document, const Attribute& attribute, const AttributeOwner& owner) {
    remove_attribute(document, attribute.name, owner);
    Json entry{{"name", text_to_json(attribute.name)}, {"type", attribute.type}};
    const Extent& extent = attribute.extent;
    if (extent.is_null) entry["shape"] = "null";
    if (!extent.shape.empty()) entry["shape"] = extent.shape;
    if (extent.max_shape != extent.shape) entry["max_shape"] = limits_to_json(extent.max_shape);
    if (attribute.has_utf8_name) entry["utf8"] = true;
    if (!attribute.named_type.empty()) entry["named_type"] = attribute.named_type;

    const bool bare = is_shown_bare(attribute, owner);
    Json plain = bare ? attribute.value[0] : attribute.value;
    if (attribute.name == "_FillValue" && owner.array != nullptr) {
        spell_zero_fill(document, *owner.array, plain == 0);
        entry["value"] = attribute.value;
        plain = fill_for_xarray(plain, owner);
        if (plain.is_null()) return entry;
        entry["shown"] = plain;
    } else if (is_bookkeeping(attribute) || (attribute.name == "NAME" && owner.is_scale)) {
        entry["value"] = attribute.value;
        return entry;
    } else if (bare) {
        entry["bare"] = true;
    }
    const std::string key = attribute_key(attribute.name);
    if (Json* types = nczarr_types(document); types != nullptr && (attribute.type.is_string() || plain.is_string())) {
        (*types)[key] = attribute.type.is_string() ? attribute.type : ">S1";
    }
    document.attributes[key] = std::move(plain);
    return entry;
}

void remove_attribute(Document& document, const std::string& name, const AttributeOwner& owner) {
    document.attributes.erase(attribute_key(name));
    if (Json* types = nczarr_types(document)) types->erase(attribute_key(name));
    if (name == "_FillValue" && owner.array != nullptr) spell_zero_fill(document, *owner.array, false);
}

}  // namespace h5zarr
