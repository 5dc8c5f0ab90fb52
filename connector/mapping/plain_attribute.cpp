// Attributes that another tool wrote: their HDF5 types come from the JSON, or from a convention.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/text.hpp"
#include "mapping/attribute.hpp"
#include "mapping/fit.hpp"
#include "mapping/note.hpp"
#include "mapping/storage.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

Json variable_text() { return describe_string(0, H5T_CSET_UTF8, H5T_STR_NULLTERM); }

/// The shape that nested lists would have if they were rectangular.
Shape leading_shape(const Json& value) {
    Shape shape;
    for (const Json* list = &value; list->is_array(); list = &list->front()) {
        shape.push_back(list->size());
        if (list->empty()) break;
    }
    if (shape.size() > max_rank) fail(Fault::unsupported, "too many dimensions");
    return shape;
}

/// The narrowest of int64, uint64 and float64 that holds every number exactly.
std::optional<DataType> common_number(const std::vector<const Json*>& items) {
    const auto all = [&](const auto& test) {
        return std::ranges::all_of(items, [&](const Json* item) { return test(*item); });
    };
    const auto is_int64 = [](const Json& item) {
        return item.is_number_integer() &&
               (!item.is_number_unsigned() || item.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max());
    };
    const auto is_double = [](const Json& item) {
        constexpr double exact_limit = 9007199254740992.0;
        return item.is_number_float() || (item.is_number() && std::abs(item.get<double>()) < exact_limit);
    };
    if (items.empty()) return DataType{Kind::real, 8};
    if (all([](const Json& item) { return item.is_boolean(); })) return DataType{Kind::boolean, 1};
    if (all(is_int64)) return DataType{Kind::signed_integer, 8};
    if (all([](const Json& item) { return item.is_number_unsigned(); })) return DataType{Kind::unsigned_integer, 8};
    if (all(is_double)) return DataType{Kind::real, 8};
    return std::nullopt;
}

Attribute number_attribute(const std::string& name, const DataType& type, const Shape& shape,
                           const std::vector<const Json*>& items) {
    const auto respell = [&](Index at) { return fill_to_json(type, fill_from_json(type, *items[at], 3), 3); };
    return {name, describe_number(type), {shape}, nest(shape, respell)};
}

Attribute text_attribute(const std::string& name, const Json& value, const Shape& shape,
                         const std::vector<const Json*>& items, bool fixed) {
    std::size_t longest = 1;
    for (const Json* item : items) {
        const auto& text = item->get_ref<const std::string&>();
        longest = std::max(longest, text.size());
        fixed |= text.find('\0') != std::string::npos;
    }
    return {name, fixed ? describe_string(longest, H5T_CSET_UTF8, H5T_STR_NULLPAD) : variable_text(), {shape}, value};
}

Attribute inferred_attribute(const std::string& name, const Json& value, const Json& nczarr_type) {
    std::optional<Attribute> attribute;
    Shape shape;
    std::vector<const Json*> items;
    const bool is_rectangular = fits([&] {
        shape = leading_shape(value);
        unnest(value, shape, [&](Index, const Json& item) { items.push_back(&item); });
    });
    const auto is_text = [](const Json* item) { return item->is_string(); };
    if (is_rectangular && nczarr_type.is_string()) {
        fits([&] {
            const DataType type = parse_numpy_type(nczarr_type);
            if (type.kind <= Kind::real) attribute = number_attribute(name, type, shape, items);
        });
    }
    if (is_rectangular && !attribute) {
        if (const auto type = common_number(items)) {
            attribute = number_attribute(name, *type, shape, items);
        } else if (std::ranges::all_of(items, is_text)) {
            attribute = text_attribute(name, value, shape, items, nczarr_type == ">S1");
        }
    }
    return attribute ? *attribute : Attribute{name, variable_text(), {}, dump_json(value)};
}

/// xarray's `_FillValue`, in the array's own type. In v3 a float is base64 of a little-endian double.
std::optional<Attribute> typed_fill(const Json& value, const DataType& type) {
    if (type.kind > Kind::complex) return std::nullopt;
    const auto decode = [](const Json& part) {
        constexpr std::size_t base64_of_double = 12;
        if (!part.is_string() || part.get_ref<const std::string&>().size() != base64_of_double) return part;
        return fill_to_json({Kind::real, 8}, from_base64(part.get<std::string>()).substr(0, 8), 3);
    };
    std::optional<Attribute> attribute;
    fits([&] {
        const Json number =
            value.is_array() && value.size() == 2 ? Json::array({decode(value[0]), decode(value[1])}) : decode(value);
        if (!number.is_null()) attribute = number_attribute("_FillValue", type, {}, {&number});
    });
    return attribute;
}

std::optional<Attribute> time_units(const DataType& type) {
    static const auto* const names = new std::map<std::string, const char*>{
        {"Y", "years"},         {"M", "months"},        {"W", "weeks"},        {"D", "days"},
        {"h", "hours"},         {"m", "minutes"},       {"s", "seconds"},      {"ms", "milliseconds"},
        {"us", "microseconds"}, {"μs", "microseconds"}, {"ns", "nanoseconds"}, {"ps", "picoseconds"},
        {"fs", "femtoseconds"}, {"as", "attoseconds"}};
    const auto unit = names->find(type.unit);
    if (unit == names->end()) return std::nullopt;
    return Attribute{"units",
                     variable_text(),
                     {},
                     concat(type.scale == 1 ? "" : concat(type.scale, " "), unit->second,
                            type.kind == Kind::datetime ? " since 1970-01-01 00:00:00" : "")};
}

/// What an array's own metadata says that HDF5 programs look for in attributes.
std::vector<Attribute> implied_attributes(const ArrayMetadata& array, const Json& attributes) {
    std::vector<Attribute> implied;
    // NCZarr gives every variable a fill_value, and writes `_FillValue` where one was asked for.
    const bool is_xarray_v2 = attributes.contains("_ARRAY_DIMENSIONS") && !attributes.contains("_nczarr_array");
    if (array.format == 2 && is_xarray_v2 && !array.fill_is_null && array.type.kind <= Kind::complex) {
        implied.push_back({"_FillValue", describe_number(array.type), {}, fill_to_json(array.type, array.fill, 3)});
    }
    if (auto units = time_units(array.type)) implied.push_back(std::move(*units));
    return implied;
}

}  // namespace

std::vector<Attribute> plain_attributes(const Json& attributes, const AttributeOwner& owner,
                                        const std::function<bool(const std::string& name)>& skip) {
    const Json& types = member(member(attributes, "_nczarr_attr"), "types");
    std::vector<Attribute> found;
    for (const auto& [key, value] : attributes.items()) {
        const bool is_dimensions = key == "_ARRAY_DIMENSIONS" && owner.format == 2 && owner.array != nullptr;
        if (key == reserved_name || is_dimensions || key.starts_with("_nczarr_") || key.starts_with("_NCZARR_"))
            continue;
        // HDF5 has no empty name and none with a NUL, so those show in their escaped spelling.
        const std::string name =
            key.empty() || key.find('\0') != std::string::npos ? attribute_key(key) : name_of_key(key);
        if (skip(name)) continue;
        const auto fill =
            key == "_FillValue" && owner.array != nullptr ? typed_fill(value, owner.array->type) : std::nullopt;
        found.push_back(fill ? *fill : inferred_attribute(name, value, member(types, key)));
        found.back().has_utf8_name = std::ranges::any_of(name, [](unsigned char c) { return c > 127; });
    }
    if (owner.array == nullptr || !owner.is_foreign) return found;
    for (Attribute& implied : implied_attributes(*owner.array, attributes)) {
        if (!attributes.contains(implied.name) && !skip(implied.name)) found.push_back(std::move(implied));
    }
    return found;
}

}  // namespace h5zarr
