// From a description to an HDF5 datatype. A description comes from a store, so it is trusted in nothing.
#include <algorithm>

#include "format/metadata.hpp"
#include "hdf5/version.hpp"
#include "mapping/note.hpp"
#include "mapping/type.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t max_type_bytes = std::size_t{1} << 30;
constexpr std::size_t max_number_bytes = 512;

std::size_t bounded(const Json& number, std::size_t limit = max_type_bytes) {
    if (!number.is_number_integer() || number < 0 || number > limit) {
        fail(Fault::damaged, "a type's size or offset of ", number.dump(), " is not between 0 and ", limit);
    }
    return number.get<std::size_t>();
}

std::size_t bit_count(const Json& number) { return bounded(number, 8 * max_number_bytes); }

/// HDF5 checks each step against the others, so the bits are laid out in a wide type, which is then narrowed.
Hid make_bits(hid_t model, const Json& description) {
    Hid type(H5Tcopy(model));
    const std::size_t size = bounded(description.at("size"), max_number_bytes);
    const std::size_t wide = std::max(size, H5Tget_size(model));
    check(H5Tset_size(type, wide));
    check(H5Tset_precision(type, 8 * wide));
    if (description.at("class") == "float") {
        const Json& exponent = description.at("exponent");
        const Json& mantissa = description.at("mantissa");
        check(H5Tset_fields(type, bit_count(description.at("sign")), bit_count(exponent.at(0)),
                            bit_count(exponent.at(1)), bit_count(mantissa.at(0)), bit_count(mantissa.at(1))));
        check(H5Tset_ebias(type, description.at("bias").get<std::size_t>()));
        check(H5Tset_norm(type, static_cast<H5T_norm_t>(value_of_word(description.at("norm"), norm_words))));
        check(H5Tset_inpad(type, static_cast<H5T_pad_t>(value_of_word(description.at("inner_pad"), pad_words))));
    }
    check(H5Tset_offset(type, bit_count(description.value("offset", Json(0)))));
    check(H5Tset_precision(type, bit_count(description.value("precision", Json(8 * size)))));
    check(H5Tset_size(type, size));
    check(H5Tset_order(type, static_cast<H5T_order_t>(value_of_word(description.at("order"), order_words))));
    if (const Json& pad = member(description, "pad"); !pad.is_null()) {
        check(H5Tset_pad(type, static_cast<H5T_pad_t>(value_of_word(pad.at(0), pad_words)),
                         static_cast<H5T_pad_t>(value_of_word(pad.at(1), pad_words))));
    }
    return type;
}

Hid make_number(const Json& spelling) {
    const DataType number = parse_numpy_type(spelling);
    Hid type;
    if (const auto ieee = ieee_layout(number.size); ieee && number.kind == Kind::real) {
        type = Hid(H5Tcopy(H5T_IEEE_F64LE));
        check(
            H5Tset_fields(type, 8 * number.size - 1, ieee->mantissa_bits, ieee->exponent_bits, 0, ieee->mantissa_bits));
        check(H5Tset_ebias(type, (std::size_t{1} << (ieee->exponent_bits - 1)) - 1));
    } else if (number.kind == Kind::signed_integer || number.kind == Kind::unsigned_integer) {
        type = Hid(H5Tcopy(number.kind == Kind::signed_integer ? H5T_STD_I64LE : H5T_STD_U64LE));
    } else {
        fail(Fault::damaged, "unknown type ", spelling.dump());
    }
    check(H5Tset_size(type, number.size));
    if (number.order == std::endian::big) check(H5Tset_order(type, H5T_ORDER_BE));
    return type;
}

Hid make_string(const Json& description) {
    Hid type(H5Tcopy(H5T_C_S1));
    const Json& size = description.at("size");
    check(H5Tset_size(type, size == "variable" ? H5T_VARIABLE : bounded(size)));
    check(H5Tset_cset(type, static_cast<H5T_cset_t>(value_of_word(description.at("charset"), charset_words))));
    check(H5Tset_strpad(type, static_cast<H5T_str_t>(value_of_word(description.at("pad"), string_pad_words))));
    return type;
}

Hid make_opaque(const Json& description) {
    Hid type(H5Tcreate(H5T_OPAQUE, bounded(description.at("size"))));
    check(H5Tset_tag(type, text_from_json(description.at("tag")).c_str()));
    return type;
}

Hid make_compound(const Json& description) {
    Hid type(H5Tcreate(H5T_COMPOUND, bounded(description.at("size"))));
    for (const Json& field : description.at("members")) {
        check(H5Tinsert(type, text_from_json(field.at("name")).c_str(), bounded(field.at("offset")),
                        make_type(field.at("type"))));
    }
    return type;
}

Hid make_enum(const Json& description) {
    const Hid base_id = make_type(description.at("base"));
    Hid type(H5Tenum_create(base_id));
    const Type base = Type::of(base_id);
    std::vector<std::byte> value(base.size);
    for (const Json& pair : description.at("members")) {
        plain_from_json(pair.at(1), base, value.data());
        check(H5Tenum_insert(type, text_from_json(pair.at(0)).c_str(), value.data()));
    }
    return type;
}

Hid make_array_type(const Json& description) {
    const Hid base = make_type(description.at("base"));
    Shape shape;
    for (const Json& length : description.at("shape")) shape.push_back(bounded(length));
    bounded(checked_product(volume(shape), H5Tget_size(base)));
    return Hid(H5Tarray_create2(base, static_cast<unsigned>(shape.size()), shape.data()));
}

Hid make_reference(const Json& description) {
    const std::array<hid_t, 3> models{H5T_STD_REF_OBJ, H5T_STD_REF_DSETREG, H5T_STD_REF};
    return Hid(H5Tcopy(models.at(value_of_word(description.at("to"), {"object", "region", "any"}))));
}

}  // namespace

Hid make_type(const Json& description) {
    if (description.is_string()) return make_number(description);
    const Json& name = description.at("class");
    if (name == "integer")
        return make_bits(description.at("signed") == true ? H5T_STD_I8LE : H5T_STD_U8LE, description);
    if (name == "float") return make_bits(H5T_IEEE_F64LE, description);
    if (name == "bitfield") return make_bits(H5T_STD_B8LE, description);
    if (name == "time") return make_bits(H5T_UNIX_D32LE, description);
    if (name == "string") return make_string(description);
    if (name == "opaque") return make_opaque(description);
    if (name == "compound") return make_compound(description);
    if (name == "enum") return make_enum(description);
    if (name == "array") return make_array_type(description);
    if (name == "reference") return make_reference(description);
    if (name == "sequence") return Hid(H5Tvlen_create(make_type(description.at("base"))));
    if (name == "complex") return make_complex_type(make_type(description.at("base")));
    fail(Fault::damaged, "unknown type class ", name.dump());
}

}  // namespace h5zarr
