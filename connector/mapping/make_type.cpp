// From a description to an HDF5 datatype. A description may come from a store, so every size in it is checked.
#include <algorithm>

#include "hdf5/version.hpp"
#include "mapping/type.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t max_type_bytes = std::size_t{1} << 30;
constexpr std::size_t max_number_bytes = 512;

std::size_t bounded(std::size_t number, std::size_t limit = max_type_bytes) {
    if (number > limit) fail(Fault::damaged, "a type's size or offset of ", number, " is not between 0 and ", limit);
    return number;
}

std::size_t bounded_bits(std::size_t number) { return bounded(number, 8 * max_number_bytes); }

void set_float_fields(hid_t type, const FloatFields& fields) {
    check(H5Tset_fields(type, bounded_bits(fields.sign_at), bounded_bits(fields.exponent_at),
                        bounded_bits(fields.exponent_bits), bounded_bits(fields.mantissa_at),
                        bounded_bits(fields.mantissa_bits)));
    check(H5Tset_ebias(type, fields.bias));
}

hid_t predefined_type_like(const BitsType& bits) {
    if (bits.type_class == H5T_INTEGER) return bits.is_signed ? H5T_STD_I8LE : H5T_STD_U8LE;
    if (bits.type_class == H5T_FLOAT) return H5T_IEEE_F64LE;
    return bits.type_class == H5T_TIME ? H5T_UNIX_D32LE : H5T_STD_B8LE;
}

/// HDF5 checks each step against the others, so the bits are laid out in a wide type, which is then narrowed.
Hid create_type(const BitsType& bits) {
    Hid type(H5Tcopy(predefined_type_like(bits)));
    const std::size_t wide = std::max(bounded(bits.size, max_number_bytes), H5Tget_size(type));
    check(H5Tset_size(type, wide));
    check(H5Tset_precision(type, 8 * wide));
    if (bits.type_class == H5T_FLOAT) {
        set_float_fields(type, bits.fields);
        check(H5Tset_norm(type, bits.fields.norm));
        check(H5Tset_inpad(type, bits.fields.inner_pad));
    }
    check(H5Tset_offset(type, bounded_bits(bits.offset)));
    check(H5Tset_precision(type, bounded_bits(bits.precision)));
    check(H5Tset_size(type, bits.size));
    check(H5Tset_order(type, bits.order));
    check(H5Tset_pad(type, bits.low_pad, bits.high_pad));
    return type;
}

Hid create_type(const NumberType& number) {
    Hid type;
    if (const auto ieee = ieee_fields(number.size); ieee && number.kind == Kind::real) {
        type = Hid(H5Tcopy(H5T_IEEE_F64LE));
        set_float_fields(type, *ieee);
    } else if (number.kind == Kind::real) {
        fail(Fault::unsupported, "no IEEE float has ", number.size, " bytes");
    } else {
        type = Hid(H5Tcopy(number.kind == Kind::signed_integer ? H5T_STD_I64LE : H5T_STD_U64LE));
    }
    check(H5Tset_size(type, number.size));
    if (number.order == std::endian::big) check(H5Tset_order(type, H5T_ORDER_BE));
    return type;
}

Hid create_type(const StringType& string) {
    Hid type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, string.size == StringType::variable ? H5T_VARIABLE : bounded(string.size)));
    check(H5Tset_cset(type, string.charset));
    check(H5Tset_strpad(type, string.padding));
    return type;
}

Hid create_type(const OpaqueType& opaque) {
    Hid type(H5Tcreate(H5T_OPAQUE, bounded(opaque.size)));
    check(H5Tset_tag(type, opaque.tag.c_str()));
    return type;
}

Hid create_type(const CompoundType& compound) {
    Hid type(H5Tcreate(H5T_COMPOUND, bounded(compound.size)));
    for (const CompoundField& field : compound.fields) {
        check(H5Tinsert(type, field.name.c_str(), bounded(field.offset), make_type(field.type)));
    }
    return type;
}

Hid create_type(const EnumType& enumeration) {
    const Hid base_id = make_type(enumeration.base);
    Hid type(H5Tenum_create(base_id));
    const Type base = Type::of(base_id);
    std::vector<std::byte> bytes(base.size);
    for (const auto& [name, value] : enumeration.members) {
        plain_from_json(value, base, bytes.data());
        check(H5Tenum_insert(type, name.c_str(), bytes.data()));
    }
    return type;
}

Hid create_type(const ArrayType& array) {
    const Hid base = make_type(array.base);
    for (const Index length : array.shape) bounded(length);
    bounded(checked_product(volume(array.shape), H5Tget_size(base)));
    return Hid(H5Tarray_create2(base, static_cast<unsigned>(array.shape.size()), array.shape.data()));
}

Hid create_type(const SequenceType& sequence) { return Hid(H5Tvlen_create(make_type(sequence.base))); }

Hid create_type(const ComplexType& complex) { return make_complex_type(make_type(complex.base)); }

Hid create_type(const ReferenceType& reference) {
    const std::array<hid_t, 3> predefined{H5T_STD_REF_OBJ, H5T_STD_REF_DSETREG, H5T_STD_REF};
    return Hid(H5Tcopy(predefined.at(static_cast<std::size_t>(reference.target))));
}

}  // namespace

Hid make_type(const TypeDescription& description) {
    return description.visit([](const auto& details) { return create_type(details); });
}

}  // namespace h5zarr
