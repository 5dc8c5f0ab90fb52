#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "codec/data_type.hpp"
#include "hdf5/id.hpp"

namespace h5zarr {

struct Member;

/// An HDF5 datatype as it lies in memory, taken apart once. It holds no id.
struct Type {
    Json description;  ///< all of it, as the note spells it
    H5T_class_t type_class = H5T_NO_CLASS;
    std::size_t size = 0;
    std::optional<DataType> number;  ///< the Zarr number or bool with the same bytes, if there is one
    bool is_variable_text = false;
    H5T_str_t padding = H5T_STR_NULLPAD;  ///< of a fixed string
    std::vector<Member> members;          ///< of a compound; for a sequence or an array, its one base type
    Shape shape;                          ///< of an array
    bool has_pointers = false;            ///< whether it holds, at any depth, a sequence or a variable string
    bool has_references = false;

    static Type of(hid_t type);

    [[nodiscard]] const Type& base() const;
    /// Whether an element's bytes are all there is to it.
    [[nodiscard]] bool is_plain() const { return !has_pointers && !has_references; }
    [[nodiscard]] const Member* find(const std::string& name) const;
};

struct Member {
    std::string name;
    std::size_t offset = 0;
    Type type;
};

inline const Type& Type::base() const { return members.front().type; }

/// The type that a description stands for. Throws on one that is not valid.
Hid make_type(const Json& description);

/// Descriptions of the types that Zarr's values appear as.
Json describe_number(const DataType& number);
/// A size of 0 stands for variable length.
Json describe_string(std::size_t size, H5T_cset_t charset, H5T_str_t padding);
Json describe_compound(std::size_t size, Json members);
Json describe_member(const std::string& name, std::size_t offset, Json type);

/// Whether converting `from` into `to` leaves some field of `to` as it was.
bool leaves_fields(const Type& from, const Type& to);

/// Words for HDF5's small enumerations, each at its value's index.
using Words = std::initializer_list<const char*>;
const char* word_for(int value, Words words);
int value_of_word(const Json& word, Words words);

inline constexpr Words order_words{"little", "big", "vax"};
inline constexpr Words pad_words{"zero", "one", "background"};
inline constexpr Words norm_words{"implied", "set", "none"};
inline constexpr Words charset_words{"ascii", "utf8"};
inline constexpr Words string_pad_words{"nullterm", "nullpad", "spacepad"};

/// Where an IEEE float of some size keeps its parts.
struct FloatLayout {
    std::size_t exponent_bits = 0;
    std::size_t mantissa_bits = 0;
};
std::optional<FloatLayout> ieee_layout(std::size_t size);

}  // namespace h5zarr
