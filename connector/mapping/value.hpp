#pragma once

// HDF5 values as JSON, exact to the bit. Attributes are stored so, and so are the elements that Zarr has no type for.

#include <map>

#include "hdf5/space.hpp"
#include "mapping/type.hpp"

namespace h5zarr {

/// One element of a plain type. `plain_from_json` throws Fault::damaged unless the type holds the value exactly.
Json plain_to_json(const Type& type, const std::byte* in);
void plain_from_json(const Json& value, const Type& type, std::byte* out);

/// The text of a fixed string, without its padding or what follows its terminator.
std::string_view visible_text(std::string_view bytes, H5T_str_t padding);
/// Cuts each fixed string in a value of some type, or in lists of such values, to its visible text.
void keep_visible_text(const TypeDescription& type, Json& value);

/// The memory that a value will take once it is decoded, but for its variable strings.
Index decoded_bytes(const Type& type, const Json& value, const Extent& extent);

/// Nests elements, given in C order, as lists within lists.
Json nest(const Shape& shape, const std::function<Json(Index)>& element);
/// The reverse. Throws unless the lists have that shape.
void unnest(const Json& lists, const Shape& shape, const std::function<void(Index, const Json&)>& element);

/// Translates references, which mean something only in one open file. `size` tells which of HDF5's three reference
/// types is meant.
class ReferenceCodec {
public:
    virtual ~ReferenceCodec() = default;
    virtual Json encode(const std::byte* in, std::size_t size) = 0;
    virtual void decode(const Json& value, std::byte* out, std::size_t size) = 0;
};

/// Translates elements of any type, converting as HDF5 does between the `declared` type and the one in `memory`.
class ValueCodec {
public:
    /// Decoded strings and sequences are allocated as the transfer list says, and belong to the caller.
    ValueCodec(ReferenceCodec& references, hid_t dxpl);

    /// Fields that `memory` lacks keep what `out` holds.
    void encode(const Type& declared, const Type& memory, const std::byte* in, Json& out);
    /// Null stands for an element that was never written. Fields that `declared` lacks are left alone.
    void decode(const Json& value, const Type& declared, const Type& memory, std::byte* out);

private:
    enum class Route : std::uint8_t { plain, parts, convert };

    Route route(const Type& declared, const Type& memory);
    hid_t id_of(const Type& type);
    void* allocate(std::size_t size);
    void encode_parts(const Type& declared, const Type& memory, const std::byte* in, Json& out);
    void decode_parts(const Json& value, const Type& declared, const Type& memory, std::byte* out);

    ReferenceCodec& references_;
    hid_t dxpl_;
    H5MM_allocate_t allocate_ = nullptr;
    void* allocator_state_ = nullptr;
    std::map<std::pair<const Type*, const Type*>, Route> routes_;
    std::map<const Type*, Hid> ids_;
};

/// Zeroed elements in memory, whose strings, sequences and references are released with them.
class Elements {
public:
    /// The type's id must outlive this.
    Elements(hid_t type, Index count);
    Elements(const Elements&) = delete;
    Elements& operator=(const Elements&) = delete;
    ~Elements();

    [[nodiscard]] std::byte* at(Index index) { return bytes_.data() + index * size_; }

private:
    hid_t type_;
    Index count_;
    std::size_t size_;
    std::vector<std::byte> bytes_;
};

/// Releases the strings, sequences and references of elements that lie in a row.
void reclaim(hid_t type, Index count, void* elements) noexcept;

template <class Value>
Value load_unaligned(const std::byte* in) {
    Value value;
    std::memcpy(static_cast<void*>(&value), in, sizeof(Value));
    return value;
}

template <class Value>
void store_unaligned(std::byte* out, const Value& value) {
    std::memcpy(out, static_cast<const void*>(&value), sizeof(Value));
}

}  // namespace h5zarr
