#include "mapping/storage.hpp"

#include <algorithm>
#include <cstring>

#include "base/buffer.hpp"
#include "base/text.hpp"
#include "mapping/note.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

using Encoding = Storage::Encoding;

/// The standard number that holds every value of an unusual one.
std::optional<DataType> widened_number(const Type& type) {
    const Json& description = type.description;
    if (type.type_class == H5T_INTEGER && type.size <= 8) {
        const Kind kind = description["signed"] == true ? Kind::signed_integer : Kind::unsigned_integer;
        return DataType{kind, std::bit_ceil(type.size)};
    }
    if (type.type_class != H5T_FLOAT || description["norm"] != "implied") return std::nullopt;
    const auto exponent_bits = description["exponent"][1].get<std::size_t>();
    const auto mantissa_bits = description["mantissa"][1].get<std::size_t>();
    const auto bias = description["bias"].get<std::size_t>();
    if (exponent_bits > 8 || mantissa_bits > 52 || bias > 255) return std::nullopt;
    const bool fits_single = mantissa_bits <= 23 && bias == (std::size_t{1} << (exponent_bits - 1)) - 1;
    return DataType{Kind::real, fits_single ? std::size_t{4} : std::size_t{8}};
}

bool is_structure(const Type& type) {
    return type.type_class == H5T_COMPOUND && !type.number &&
           std::ranges::all_of(type.members, [](const Member& field) { return is_utf8(field.name); });
}

DataType bytes_type(const Type& type) {
    return {type.type_class == H5T_STRING ? Kind::fixed_bytes : Kind::raw, type.size};
}

/// Zarr v3 gives all fields of a structure one byte order, and no gaps.
DataType pack_fields(const Type& type, std::size_t declared, std::size_t stored, std::vector<Storage::Move>& moves) {
    if (is_structure(type)) {
        DataType structure{Kind::structure, 0};
        for (const Member& field : type.members) {
            DataType packed = pack_fields(field.type, declared + field.offset, stored + structure.size, moves);
            structure.size += packed.size;
            structure.fields.push_back({field.name, std::move(packed)});
        }
        return structure;
    }
    DataType leaf = type.number.value_or(bytes_type(type));
    const bool swaps = std::exchange(leaf.order, std::endian::little) == std::endian::big;
    const std::size_t part = leaf.kind == Kind::complex ? leaf.size / 2 : leaf.size;
    for (std::size_t at = 0; at < leaf.size; at += part) moves.push_back({declared + at, stored + at, part, swaps});
    // One character, as netCDF's `char` is, leaves no room for anything after a terminator.
    if (type.size > 1 || type.padding == H5T_STR_SPACEPAD) moves.back().padding = type.padding;
    return leaf;
}

bool moves_nothing(const std::vector<Storage::Move>& moves) {
    return std::ranges::all_of(
        moves, [](const Storage::Move& move) { return move.declared == move.stored && !move.swaps && !move.is_utf32; });
}

bool has_utf32(const DataType& type) {
    return type.kind == Kind::fixed_utf32 ||
           std::ranges::any_of(type.fields, [](const Field& field) { return has_utf32(field.type); });
}

/// A fixed-size Zarr type as an HDF5 type with the same offsets. UTF-8 never needs more bytes than UTF-32.
Json describe_fixed(const DataType& type, std::size_t offset, std::vector<Storage::Move>& moves) {
    if (type.kind == Kind::structure) {
        Json members = Json::array();
        std::size_t at = 0;
        for (const Field& field : type.fields) {
            const std::size_t start = at;
            Json element = describe_fixed(field.type, offset + at, moves);
            at += field.type.size * volume(field.shape);
            if (has_utf32(field.type)) {
                for (std::size_t next = start + field.type.size; next < at; next += field.type.size) {
                    describe_fixed(field.type, offset + next, moves);
                }
            } else {
                moves.back().size += at - start - field.type.size;
            }
            if (field.name.empty() || at == start) continue;
            if (!field.shape.empty()) element = {{"class", "array"}, {"base", element}, {"shape", field.shape}};
            members.push_back(describe_member(field.name, start, std::move(element)));
        }
        return describe_compound(type.size, std::move(members));
    }
    constexpr std::size_t max_moves = 4096;
    if (moves.size() > max_moves) fail(Fault::unsupported, "a structure holds thousands of UTF-32 strings");
    const bool is_utf32 = type.kind == Kind::fixed_utf32;
    if (!is_utf32 && !moves.empty() && !moves.back().is_utf32) {
        moves.back().size += type.size;
    } else {
        moves.push_back({offset, offset, type.size, is_utf32 && type.order != std::endian::native, is_utf32});
    }
    if (is_utf32 || type.kind == Kind::fixed_bytes) {
        return describe_string(type.size, is_utf32 ? H5T_CSET_UTF8 : H5T_CSET_ASCII, H5T_STR_NULLPAD);
    }
    if (type.kind == Kind::raw) return {{"class", "opaque"}, {"size", type.size}, {"tag", ""}};
    return describe_number(type);
}

void copy_padded(std::string_view text, ByteSpan to, char padding) {
    std::fill(std::ranges::copy(bytes_of(text), to.begin()).out, to.end(), static_cast<std::byte>(padding));
}

void move_bytes(const Storage::Move& move, const std::byte* from, std::byte* to) {
    if (move.swaps) {
        std::reverse_copy(from, from + move.size, to);
    } else {
        std::memcpy(to, from, move.size);
    }
}

}  // namespace

Storage Storage::of(const Type& declared) {
    if (declared.number) return {Encoding::same, *declared.number};
    if (declared.is_variable_text) return {Encoding::text, {Kind::text, 0}};
    if (declared.type_class == H5T_VLEN && declared.base().is_plain()) return {Encoding::sequence, {Kind::bytes, 0}};
    if (!declared.is_plain()) return {Encoding::json, {Kind::text, 0}};
    if (auto widened = widened_number(declared)) return {Encoding::widened, std::move(*widened)};
    Storage storage;
    storage.type = pack_fields(declared, 0, 0, storage.moves);
    const bool repads =
        std::ranges::any_of(storage.moves, [](const Move& move) { return move.padding != H5T_STR_NULLPAD; });
    if (storage.type.size != declared.size || !moves_nothing(storage.moves) || repads)
        storage.encoding = Encoding::packed;
    return storage;
}

bool Storage::reads_as_stored(std::size_t declared_size) const {
    if (encoding != Encoding::packed) return encoding == Encoding::same;
    return type.size == declared_size && moves_nothing(moves) &&
           std::ranges::find(moves, H5T_STR_SPACEPAD, &Move::padding) == moves.end();
}

Storage Storage::with_whole_strings() const {
    Storage whole = *this;
    for (Move& move : whole.moves) {
        if (move.padding == H5T_STR_NULLTERM) move.padding = H5T_STR_NULLPAD;
    }
    return whole;
}

void Storage::pack(const std::byte* declared, std::size_t declared_size, Index count, std::byte* stored) const {
    for (; count > 0; --count, declared += declared_size, stored += type.size) {
        for (const Move& move : moves) {
            if (move.is_utf32) {
                const std::string_view text = text_of({declared + move.declared, move.size});
                utf8_to_element(text.substr(0, text.find_last_not_of('\0') + 1), stored + move.stored, move.size,
                                move.swaps);
            } else if (move.padding != H5T_STR_NULLPAD) {
                copy_padded(visible_text(text_of({declared + move.declared, move.size}), move.padding),
                            {stored + move.stored, move.size}, '\0');
            } else {
                move_bytes(move, declared + move.declared, stored + move.stored);
            }
        }
    }
}

void Storage::unpack(const std::byte* stored, Index count, std::byte* declared, std::size_t declared_size) const {
    std::fill_n(declared, count * declared_size, std::byte{});
    for (; count > 0; --count, declared += declared_size, stored += type.size) {
        for (const Move& move : moves) {
            if (move.is_utf32) {
                const std::string text = utf8_of_element(stored + move.stored, move.size, move.swaps);
                std::ranges::copy(bytes_of(text), declared + move.declared);
            } else if (move.padding == H5T_STR_SPACEPAD) {
                copy_padded(visible_text(text_of({stored + move.stored, move.size}), H5T_STR_NULLPAD),
                            {declared + move.declared, move.size}, ' ');
            } else {
                move_bytes(move, stored + move.stored, declared + move.declared);
            }
        }
    }
}

Appearance appearance_of(const DataType& type) {
    if (type.kind == Kind::text || type.kind == Kind::fixed_utf32) {
        return {describe_string(0, H5T_CSET_UTF8, H5T_STR_NULLTERM), {Encoding::text, type}};
    }
    if (type.kind == Kind::bytes) return {{{"class", "sequence"}, {"base", "<u1"}}, {Encoding::sequence, type}};
    Storage storage{Encoding::same, type};
    Json description = describe_fixed(type, 0, storage.moves);
    if (!moves_nothing(storage.moves)) storage.encoding = Encoding::packed;
    return {std::move(description), std::move(storage)};
}

std::string utf8_of_element(const std::byte* in, std::size_t size, bool swaps) {
    std::u32string text(size / sizeof(char32_t), U'\0');
    std::memcpy(text.data(), in, size);
    text.resize(text.find_last_not_of(U'\0') + 1);
    if (swaps) std::ranges::transform(text, text.begin(), [](char32_t c) { return __builtin_bswap32(c); });
    return to_utf8(text);
}

void utf8_to_element(std::string_view text, std::byte* out, std::size_t size, bool swaps) {
    std::u32string wide = to_utf32(text);
    const std::size_t capacity = size / sizeof(char32_t);
    if (wide.size() > capacity) {
        fail(Fault::other, "text of ", wide.size(), " characters does not fit an element of ", capacity);
    }
    wide.resize(capacity);
    if (swaps) std::ranges::transform(wide, wide.begin(), [](char32_t c) { return __builtin_bswap32(c); });
    std::memcpy(out, wide.data(), size);
}

}  // namespace h5zarr
