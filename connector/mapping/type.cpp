// From an HDF5 datatype to its description. make_type.cpp goes the other way.
#include "mapping/type.hpp"

#include <algorithm>

#include "hdf5/version.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

bool is_machine_size(std::size_t size) { return size == 1 || size == 2 || size == 4 || size == 8; }

/// Reads what integers, floats, bitfields and times share. Sets `number` if the type uses all its bits.
BitsType inspect_bits(hid_t id, Type& type, Kind kind) {
    BitsType bits{type.type_class, type.size, check(H5Tget_order(id)), H5Tget_precision(id)};
    check(H5Tget_pad(id, &bits.low_pad, &bits.high_pad));
    if (bits.precision != 8 * type.size) {
        bits.offset = static_cast<std::size_t>(check(H5Tget_offset(id)));
    } else if (is_machine_size(type.size) && bits.order != H5T_ORDER_VAX) {
        const bool big = bits.order == H5T_ORDER_BE && type.size > 1;
        type.number = DataType{kind, type.size, big ? std::endian::big : std::endian::little};
    }
    return bits;
}

bool pads_with_zeros(const BitsType& bits) {
    return bits.low_pad == H5T_PAD_ZERO && bits.high_pad == H5T_PAD_ZERO && bits.fields.inner_pad == H5T_PAD_ZERO;
}

void describe_integer(hid_t id, Type& type) {
    const bool is_signed = check(H5Tget_sign(id)) == H5T_SGN_2;
    BitsType bits = inspect_bits(id, type, is_signed ? Kind::signed_integer : Kind::unsigned_integer);
    bits.is_signed = is_signed;
    const bool is_big_endian_byte = type.size == 1 && bits.order == H5T_ORDER_BE;
    type.description =
        type.number && !is_big_endian_byte && pads_with_zeros(bits) ? describe_number(*type.number) : bits;
}

void describe_float(hid_t id, Type& type) {
    BitsType bits = inspect_bits(id, type, Kind::real);
    FloatFields& fields = bits.fields;
    check(H5Tget_fields(id, &fields.sign_at, &fields.exponent_at, &fields.exponent_bits, &fields.mantissa_at,
                        &fields.mantissa_bits));
    fields.bias = H5Tget_ebias(id);
    fields.norm = check(H5Tget_norm(id));
    if (fields != ieee_fields(type.size)) type.number.reset();
    fields.inner_pad = check(H5Tget_inpad(id));
    type.description = type.number && pads_with_zeros(bits) ? describe_number(*type.number) : bits;
}

void add_member(Type& type, Member added) {
    type.has_pointers |= added.type.has_pointers;
    type.has_references |= added.type.has_references;
    type.members.push_back(std::move(added));
}

/// Returns the description of the base type.
TypeDescription add_base(hid_t id, Type& type) {
    add_member(type, {"", 0, Type::of(Hid(H5Tget_super(id)))});
    return type.base().description;
}

std::optional<DataType> complex_of(const Type& part) {
    if (!part.number || part.number->kind != Kind::real || part.size < 4) return std::nullopt;
    return DataType{Kind::complex, 2 * part.size, part.number->order};
}

void describe_enum(hid_t id, Type& type) {
    EnumType enumeration{add_base(id, type)};
    std::vector<std::byte> value(type.size);
    const auto count = static_cast<unsigned>(check(H5Tget_nmembers(id)));
    for (unsigned at = 0; at < count; ++at) {
        check(H5Tget_member_value(id, at, value.data()));
        enumeration.members.emplace_back(take_text(H5Tget_member_name(id, at)),
                                         plain_to_json(type.base(), value.data()));
    }
    type.description = std::move(enumeration);
    const DataType boolean{Kind::boolean, 1};
    type.number = type.description == describe_number(boolean) ? boolean : type.base().number;
}

void describe_fields(hid_t id, Type& type) {
    CompoundType compound{type.size};
    const auto count = static_cast<unsigned>(check(H5Tget_nmembers(id)));
    for (unsigned at = 0; at < count; ++at) {
        add_member(type, {take_text(H5Tget_member_name(id, at)), H5Tget_member_offset(id, at),
                          Type::of(Hid(H5Tget_member_type(id, at)))});
        const Member& added = type.members.back();
        compound.fields.push_back({added.name, added.offset, added.type.description});
    }
    type.description = std::move(compound);
    const auto complex = count == 2 ? complex_of(type.base()) : std::nullopt;
    if (complex && type.description == describe_number(*complex)) type.number = complex;
}

void describe_text(hid_t id, Type& type) {
    const H5T_str_t padding = check(H5Tget_strpad(id));
    type.is_variable_text = type.has_pointers = check(H5Tis_variable_str(id)) > 0;
    type.padding = padding;
    type.description =
        StringType{type.is_variable_text ? StringType::variable : type.size, check(H5Tget_cset(id)), padding};
}

ReferenceType::Target reference_target(std::size_t size) {
    if (size == sizeof(hobj_ref_t)) return ReferenceType::Target::object;
    return size == sizeof(hdset_reg_ref_t) ? ReferenceType::Target::region : ReferenceType::Target::any;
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
            found.description = inspect_bits(type, found, Kind::unsigned_integer);
            break;
        case H5T_TIME:
            found.description = inspect_bits(type, found, Kind::signed_integer);
            break;
        case H5T_STRING:
            describe_text(type, found);
            break;
        case H5T_OPAQUE:
            found.description = OpaqueType{found.size, take_text(H5Tget_tag(type))};
            break;
        case H5T_COMPOUND:
            describe_fields(type, found);
            break;
        case H5T_REFERENCE:
            found.has_references = true;
            found.description = ReferenceType{reference_target(found.size)};
            break;
        case H5T_ENUM:
            describe_enum(type, found);
            break;
        case H5T_VLEN:
            found.description = SequenceType{add_base(type, found)};
            found.has_pointers = true;
            break;
        case H5T_ARRAY:
            found.shape.resize(static_cast<std::size_t>(check(H5Tget_array_ndims(type))));
            check(H5Tget_array_dims2(type, found.shape.data()));
            found.description = ArrayType{add_base(type, found), found.shape};
            break;
        default:
            if (!is_complex_class(found.type_class)) fail(Fault::unsupported, "type class ", int{found.type_class});
            found.description = ComplexType{add_base(type, found)};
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

}  // namespace h5zarr
