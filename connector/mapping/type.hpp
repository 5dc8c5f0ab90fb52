#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mapping/type_description.hpp"

namespace h5zarr {

struct Member;

/// An HDF5 datatype with its layout in memory, so that elements can be converted without asking HDF5. It holds no id.
struct Type {
    TypeDescription description;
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
    /// Whether an element holds no pointer and no reference, so that copying its bytes copies it.
    [[nodiscard]] bool is_plain() const { return !has_pointers && !has_references; }
    [[nodiscard]] const Member* find(const std::string& name) const;
};

struct Member {
    std::string name;
    std::size_t offset = 0;
    Type type;
};

inline const Type& Type::base() const { return members.front().type; }

/// Whether converting `from` into `to` leaves some field of `to` as it was.
bool leaves_fields(const Type& from, const Type& to);

}  // namespace h5zarr
