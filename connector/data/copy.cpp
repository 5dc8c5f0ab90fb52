#include "data/copy.hpp"

#include <algorithm>
#include <deque>

#include "data/copy_elements.hpp"
#include "mirror/load.hpp"
#include "mirror/references.hpp"

namespace h5zarr {
namespace {

/// Identifies an object across all open files.
using ObjectKey = std::pair<unsigned long, haddr_t>;

H5O_info2_t info_of(hid_t object) {
    H5O_info2_t info{};
    check(H5Oget_info3(object, &info, H5O_INFO_BASIC));
    return info;
}

ObjectKey key_of(hid_t object) {
    const H5O_info2_t info = info_of(object);
    return {info.fileno, address_of(info.token)};
}

/// Collects names for H5Literate2 and H5Aiterate2.
template <class Info>
herr_t collect_name(hid_t /*owner*/, const char* name, const Info* info, void* names) noexcept {
    static_cast<std::vector<std::pair<std::string, Info>>*>(names)->emplace_back(name, *info);
    return H5_ITER_CONT;
}

Hid creation_list_for(hid_t object) {
    if (H5Iget_type(object) == H5I_GROUP) return reusable_group_list(Hid(H5Gget_create_plist(object)));
    return Hid(H5Iget_type(object) == H5I_DATASET ? H5Dget_create_plist(object) : H5Tget_create_plist(object));
}

/// Zarr allows a chunk larger than a fixed shape, but HDF5 creates no such dataset.
void clamp_chunks(hid_t dcpl, const Extent& extent) {
    if (check(H5Pget_layout(dcpl)) != H5D_CHUNKED) return;
    Shape chunk(extent.shape.size());
    check(H5Pget_chunk(dcpl, static_cast<int>(chunk.size()), chunk.data()));
    const Shape given = chunk;
    for (std::size_t dim = 0; dim < chunk.size(); ++dim) {
        if (extent.shape[dim] > 0) chunk[dim] = std::min(chunk[dim], extent.max_shape[dim]);
    }
    if (chunk != given) check(H5Pset_chunk(dcpl, static_cast<int>(chunk.size()), chunk.data()));
}

class Copier {
public:
    Copier(hid_t destination, unsigned flags) : destination_(destination), flags_(flags) {}

    /// Copies an object to a name, or to no name at all, and links to the copy if it was made before.
    Hid copy(hid_t source, hid_t group, const char* name, hid_t lcpl, std::size_t depth) {
        if (depth > max_depth) fail(Fault::unsupported, "groups are nested more than ", max_depth, " deep");
        Hid made = earlier_copy(source);
        if (made.is_open()) {
            if (name != nullptr) check(H5Olink(made, group, name, lcpl, H5P_DEFAULT));
            return made;
        }
        made = create_like(source, group, name, lcpl);
        copies_[key_of(source)] = info_of(made).token;
        if (name == nullptr) kept_open_.emplace_back(H5Oopen(made, ".", H5P_DEFAULT));
        const std::string comment =
            query_text([&](char* text, std::size_t size) { return H5Oget_comment(source, text, size); });
        if (!comment.empty()) check(H5Oset_comment(made, comment.c_str()));
        if (!has(H5O_COPY_WITHOUT_ATTR_FLAG) || (name == nullptr && depth > 0)) copy_attributes(source, made);

        if (H5Iget_type(source) == H5I_GROUP && (depth == 0 || !has(H5O_COPY_SHALLOW_HIERARCHY_FLAG))) {
            copy_links(source, made, depth);
        } else if (H5Iget_type(source) == H5I_DATASET) {
            now_or_last(source, made, Type::of(Hid(H5Dget_type(source))),
                        [this](hid_t from, hid_t to) { copy_elements(from, to, retarget(from)); });
        }
        return made;
    }

    /// Copies the values that hold references, now that what they refer to has been copied.
    void finish() {
        for (; !deferred_.empty(); deferred_.pop_front()) {
            const Deferred& work = deferred_.front();
            work.copy(work.from, work.to);
        }
    }

private:
    struct Deferred {
        Hid from;
        Hid to;
        std::function<void(hid_t, hid_t)> copy;
    };

    [[nodiscard]] bool has(unsigned flag) const { return (flags_ & flag) != 0; }

    void now_or_last(hid_t from, hid_t to, const Type& type, const std::function<void(hid_t, hid_t)>& copy_values) {
        if (!type.has_references || !has(H5O_COPY_EXPAND_REFERENCE_FLAG)) return copy_values(from, to);
        deferred_.push_back({Hid(H5Oopen(from, ".", H5P_DEFAULT)), Hid(H5Oopen(to, ".", H5P_DEFAULT)), copy_values});
    }

    Hid earlier_copy(hid_t source) {
        if (const auto known = copies_.find(key_of(source)); known != copies_.end())
            return Hid(H5Oopen_by_token(destination_, known->second));
        return H5Iget_type(source) == H5I_DATATYPE && has(H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG)
                   ? equal_named_type(source)
                   : Hid();
    }

    [[nodiscard]] Hid equal_named_type(hid_t type) const {
        std::vector<std::pair<std::string, H5O_info2_t>> objects;
        check(H5Ovisit_by_name3(destination_, "/", H5_INDEX_NAME, H5_ITER_INC, collect_name<H5O_info2_t>, &objects,
                                H5O_INFO_BASIC, H5P_DEFAULT));
        for (const auto& [name, info] : objects) {
            if (info.type == H5O_TYPE_GROUP) continue;
            Hid found(H5Oopen_by_token(destination_, info.token));
            if (info.type == H5O_TYPE_DATASET) found = Hid(H5Dget_type(found));
            if (check(H5Tcommitted(found)) > 0 && check(H5Tequal(found, type)) > 0) return found;
        }
        return {};
    }

    /// The type for a copy of a dataset or attribute. A named type is copied too, or shared within one file.
    Hid type_for_copy(Hid type) {
        if (check(H5Tcommitted(type)) == 0 || info_of(type).fileno == info_of(destination_).fileno) return type;
        return copy(type, destination_, nullptr, H5P_DEFAULT, 1);
    }

    Hid create_like(hid_t source, hid_t group, const char* name, hid_t lcpl) {
        const Hid list = creation_list_for(source);
        if (H5Iget_type(source) == H5I_GROUP) {
            return Hid(name == nullptr ? H5Gcreate_anon(group, list, H5P_DEFAULT)
                                       : H5Gcreate2(group, name, lcpl, list, H5P_DEFAULT));
        }
        if (H5Iget_type(source) == H5I_DATATYPE) {
            Hid type(H5Tcopy(source));
            check(name == nullptr ? H5Tcommit_anon(group, type, list, H5P_DEFAULT)
                                  : H5Tcommit2(group, name, type, lcpl, list, H5P_DEFAULT));
            return type;
        }
        const Hid type = type_for_copy(Hid(H5Dget_type(source)));
        const Hid space(H5Dget_space(source));
        reset_filters(list);
        clamp_chunks(list, Extent::of(space));
        return Hid(name == nullptr ? H5Dcreate_anon(group, type, space, list, H5P_DEFAULT)
                                   : H5Dcreate2(group, name, type, space, lcpl, list, H5P_DEFAULT));
    }

    void copy_attributes(hid_t source, hid_t made) {
        unsigned order = 0;
        check(H5Pget_attr_creation_order(creation_list_for(source), &order));
        std::vector<std::pair<std::string, H5A_info_t>> attributes;
        check(H5Aiterate2(source, order != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME,
                          order != 0 ? H5_ITER_INC : H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &attributes));
        for (const auto& entry : attributes) {
            const std::string& name = entry.first;
            const Hid attribute(H5Aopen(source, name.c_str(), H5P_DEFAULT));
            const Hid type = type_for_copy(Hid(H5Aget_type(attribute)));
            const Hid created(H5Acreate2(made, name.c_str(), type, Hid(H5Aget_space(attribute)),
                                         Hid(H5Aget_create_plist(attribute)), H5P_DEFAULT));
            now_or_last(source, made, Type::of(type),
                        [this, name](hid_t from, hid_t to) { copy_value(from, to, name); });
        }
    }

    void copy_value(hid_t from, hid_t to, const std::string& name) {
        const Hid attribute(H5Aopen(from, name.c_str(), H5P_DEFAULT));
        const Hid type(H5Tcopy(Hid(H5Aget_type(attribute))));
        const Index count = Extent::of(Hid(H5Aget_space(attribute))).size();
        if (count == 0) return;
        Elements elements(type, count);
        check(H5Aread(attribute, type, elements.at(0)));
        edit_references(Type::of(type), elements.at(0), count, retarget(from));
        check(H5Awrite(Hid(H5Aopen(to, name.c_str(), H5P_DEFAULT)), type, elements.at(0)));
    }

    void copy_links(hid_t source, hid_t made, std::size_t depth) {
        unsigned order = 0;
        check(H5Pget_link_creation_order(creation_list_for(source), &order));
        std::vector<std::pair<std::string, H5L_info2_t>> links;
        check(H5Literate2(source, order != 0 ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, nullptr,
                          collect_name<H5L_info2_t>, &links));
        for (const auto& [name, info] : links) {
            const Hid lcpl(H5Pcreate(H5P_LINK_CREATE));
            check(H5Pset_char_encoding(lcpl, info.cset));
            Hid target;
            if (info.type == H5L_TYPE_HARD) {
                target = Hid(H5Oopen(source, name.c_str(), H5P_DEFAULT));
            } else if (has(info.type == H5L_TYPE_SOFT ? H5O_COPY_EXPAND_SOFT_LINK_FLAG
                                                      : H5O_COPY_EXPAND_EXT_LINK_FLAG)) {
                const SilencedErrors silenced;  // a link that dangles is copied as it is
                target = Hid::if_valid(H5Oopen(source, name.c_str(), H5P_DEFAULT));
                // Its file must keep its number, by which we know the objects in it.
                if (target.is_open()) kept_open_.emplace_back(H5Iget_file_id(target));
            }
            if (target.is_open()) {
                copy(target, made, name.c_str(), lcpl, depth + 1);
            } else {
                check(H5Lcopy(source, name.c_str(), made, name.c_str(), lcpl, H5P_DEFAULT));
            }
        }
    }

    /// As in native HDF5, a reference stays within its file, is null in another, or with the flag leads to a copy.
    ReferenceEdit retarget(hid_t source) {
        const bool is_same_file = info_of(source).fileno == info_of(destination_).fileno;
        const bool expands = has(H5O_COPY_EXPAND_REFERENCE_FLAG);
        if (is_same_file && !expands) return [](std::byte*, std::size_t) {};
        return [this, source, expands](std::byte* reference, std::size_t size) {
            const auto [target, detail] = expands ? follow_reference(source, reference, size) : std::pair<Hid, Json>();
            if (size == sizeof(H5R_ref_t)) reclaim(H5T_STD_REF, 1, reference);
            std::fill_n(reference, size, std::byte{});
            if (!target.is_open()) return;
            Hid made = earlier_copy(target);
            if (!made.is_open()) made = copy(target, destination_, unused_name().c_str(), H5P_DEFAULT, 1);
            make_reference_to(made, detail, reference, size);
        };
    }

    /// Native HDF5 names the copy of a referenced object so, with its address for the number.
    std::string unused_name() {
        for (;;) {
            std::string name = concat("/~obj_pointed_by_", ++pointed_count_);
            if (check(H5Lexists(destination_, name.c_str(), H5P_DEFAULT)) == 0) return name;
        }
    }

    hid_t destination_;
    unsigned flags_;
    std::map<ObjectKey, H5O_token_t> copies_;
    std::vector<Hid> kept_open_;
    std::deque<Deferred> deferred_;
    unsigned long pointed_count_ = 0;
};

}  // namespace

void copy_object(hid_t source, hid_t destination, const char* name, hid_t ocpypl, hid_t lcpl) {
    unsigned flags = 0;
    if (ocpypl != H5P_DEFAULT) check(H5Pget_copy_object(ocpypl, &flags));
    const auto name_exists = [&] {
        const SilencedErrors silenced;  // HDF5 may fail, rather than say no, where a parent is missing
        return H5Lexists(destination, name, H5P_DEFAULT) > 0;
    };
    if (name_exists()) fail(Fault::exists, "destination object already exists");

    // A group that is copied within its file gets its name last, or it could come to contain its own copy.
    const bool names_last = H5Iget_type(source) == H5I_GROUP && info_of(source).fileno == info_of(destination).fileno;
    Copier copier(destination, flags);
    try {
        const Hid made = copier.copy(source, destination, names_last ? nullptr : name, lcpl, 0);
        copier.finish();
        if (names_last) check(H5Olink(made, destination, name, lcpl, H5P_DEFAULT));
    } catch (const std::exception&) {
        // The partial copy is removed, since its missing elements would read as fill values.
        if (!names_last && name_exists()) H5Ldelete(destination, name, H5P_DEFAULT);
        throw;
    }
}

}  // namespace h5zarr
