#pragma once

// An HDF5 datatype as plain data. Only type_description.cpp knows its JSON, which docs/format.md specifies.

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json.hpp"
#include "codec/data_type.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

template <class Class, class... Classes>
concept OneOf = (std::same_as<Class, Classes> || ...);

struct NumberType;
struct BitsType;
struct StringType;
struct OpaqueType;
struct EnumType;
struct CompoundType;
struct ArrayType;
struct SequenceType;
struct ComplexType;
struct ReferenceType;

/// One of those structs. It is immutable and cheap to copy. Whether HDF5 accepts it shows in `make_type`.
class TypeDescription {
public:
    TypeDescription() = default;
    template <OneOf<NumberType, BitsType, StringType, OpaqueType, EnumType, CompoundType, ArrayType, SequenceType,
                    ComplexType, ReferenceType>
                  Class>
    TypeDescription(Class details) : details_(std::make_shared<Details>(std::move(details))) {}  // NOLINT(*-explicit-*)

    /// Throws where the JSON is malformed.
    static TypeDescription from_json(const Json& json);
    [[nodiscard]] Json to_json() const;

    /// Null if the type is of another class.
    template <class Class>
    [[nodiscard]] const Class* as() const;
    template <class Visitor>
    auto visit(const Visitor& visitor) const;

    bool operator==(const TypeDescription& other) const;

private:
    using Details = std::variant<NumberType, BitsType, StringType, OpaqueType, EnumType, CompoundType, ArrayType,
                                 SequenceType, ComplexType, ReferenceType>;
    std::shared_ptr<const Details> details_;
};

/// A standard integer or IEEE float.
struct NumberType {
    Kind kind = Kind::signed_integer;
    std::size_t size = 0;
    std::endian order = std::endian::little;
    bool operator==(const NumberType&) const = default;
};

/// Positions and sizes are in bits.
struct FloatFields {
    std::size_t sign_at = 0;
    std::size_t exponent_at = 0;
    std::size_t exponent_bits = 0;
    std::size_t mantissa_at = 0;
    std::size_t mantissa_bits = 0;
    std::size_t bias = 0;
    H5T_norm_t norm = H5T_NORM_IMPLIED;
    H5T_pad_t inner_pad = H5T_PAD_ZERO;
    bool operator==(const FloatFields&) const = default;
};

/// Any other integer or float, a bitfield or a time.
struct BitsType {
    H5T_class_t type_class = H5T_INTEGER;
    std::size_t size = 0;
    H5T_order_t order = H5T_ORDER_LE;
    std::size_t precision = 0;
    std::size_t offset = 0;
    H5T_pad_t low_pad = H5T_PAD_ZERO;
    H5T_pad_t high_pad = H5T_PAD_ZERO;
    bool is_signed = false;  ///< of an integer
    FloatFields fields{};    ///< of a float
    bool operator==(const BitsType&) const = default;
};

struct StringType {
    static constexpr std::size_t variable = 0;
    std::size_t size = variable;
    H5T_cset_t charset = H5T_CSET_UTF8;
    H5T_str_t padding = H5T_STR_NULLTERM;
    bool operator==(const StringType&) const = default;
};

struct OpaqueType {
    std::size_t size = 0;
    std::string tag{};
    bool operator==(const OpaqueType&) const = default;
};

struct EnumType {
    TypeDescription base;
    std::vector<std::pair<std::string, Json>> members{};  ///< names, and values as value.hpp spells them
    bool operator==(const EnumType&) const = default;
};

struct CompoundField {
    std::string name;
    std::size_t offset = 0;
    TypeDescription type;
    bool operator==(const CompoundField&) const = default;
};

struct CompoundType {
    std::size_t size = 0;
    std::vector<CompoundField> fields{};
    bool operator==(const CompoundType&) const = default;
};

struct ArrayType {
    TypeDescription base;
    Shape shape{};
    bool operator==(const ArrayType&) const = default;
};

/// A variable-length sequence.
struct SequenceType {
    TypeDescription base;
    bool operator==(const SequenceType&) const = default;
};

/// HDF5 2's complex class.
struct ComplexType {
    TypeDescription base;
    bool operator==(const ComplexType&) const = default;
};

struct ReferenceType {
    /// H5T_STD_REF_OBJ, H5T_STD_REF_DSETREG and H5T_STD_REF.
    enum class Target : std::uint8_t { object, region, any };
    Target target = Target::object;
    bool operator==(const ReferenceType&) const = default;
};

template <class Class>
const Class* TypeDescription::as() const {
    return std::get_if<Class>(details_.get());
}

template <class Visitor>
auto TypeDescription::visit(const Visitor& visitor) const {
    return std::visit(visitor, *details_);
}

/// The HDF5 type of a Zarr number. Bools and complex numbers are h5py's enum and compound.
TypeDescription describe_number(const DataType& number);

/// The fields of the IEEE float of a size in bytes; nothing if there is none.
std::optional<FloatFields> ieee_fields(std::size_t size);

/// Throws on a description that HDF5 refuses, or whose sizes pass our limits.
Hid make_type(const TypeDescription& description);

}  // namespace h5zarr
