#include "vol/change.hpp"

#include <algorithm>

#include "format/nczarr.hpp"
#include "mirror/load.hpp"
#include "mirror/save.hpp"

namespace h5zarr {
namespace {

/// Reads a new link from the mirror. Its `target` is left null: the address of a hard link's target comes beside it.
std::pair<Link, haddr_t> link_in_mirror(Mirror& mirror, Node& group, const std::string& name) {
    const Hid id = mirror.open(group);
    H5L_info2_t info{};
    check(H5Lget_info2(id, name.c_str(), &info, H5P_DEFAULT));
    Link link = mirror.file.tree.new_link(group, name, info.cset == H5T_CSET_UTF8);
    link.type = info.type;
    if (info.type == H5L_TYPE_HARD) return {std::move(link), address_of(info.u.token)};
    link.value.resize(info.u.val_size);
    check(H5Lget_val(id, name.c_str(), link.value.data(), link.value.size(), H5P_DEFAULT));
    if (info.type == H5L_TYPE_SOFT) link.value.pop_back();
    return {std::move(link), HADDR_UNDEF};
}

struct KindInHdf5 {
    H5I_type_t type;
    herr_t (*close)(void*, hid_t, void**);
};

KindInHdf5 in_hdf5(NodeKind kind) {
    if (kind == NodeKind::group) return {H5I_GROUP, native().group_cls.close};
    if (kind == NodeKind::dataset) return {H5I_DATASET, native().dataset_cls.close};
    return {H5I_DATATYPE, native().datatype_cls.close};
}

}  // namespace

void change_links(void* object, const std::function<void()>& prepare, const std::function<void()>& commit,
                  const std::function<void()>& undo) {
    Handle* handle = in_store(object);
    try {
        handle == nullptr ? prepare() : handle->file->team->together(prepare);
        commit();
    } catch (...) {
        undo();
        throw;
    }
    if (handle != nullptr) save_if_inherited(*handle);
}

void require_changeable_tree(const ResolvedLocation& at) {
    at.file().require_writable();
    if (at.file().is_nczarr()) refuse_in_nczarr("creating, linking, moving or deleting an object");
}

NewLinkLocation NewLinkLocation::resolve(void* object, const H5VL_loc_params_t* location, const char* path,
                                         hid_t lapl) {
    NewLinkLocation at(ResolvedLocation::resolve(object, location, PathTarget::new_link, path, lapl));
    if (at.handle == nullptr) return at;
    require_changeable_tree(at);
    const bool is_named = path != nullptr || location->type == H5VL_OBJECT_BY_NAME;
    if (is_named && at.missing.empty()) fail(Fault::other, "name already exists");
    if (is_named && std::ranges::count(stored_path(*at.group), '/') + at.missing.size() >= max_depth) {
        fail(Fault::unsupported, "groups cannot be nested more than ", max_depth, " deep");
    }
    return at;
}

void NewLinkLocation::commit(const std::function<void(const std::optional<Link>&)>& store) {
    Tree& tree = file().tree;
    Mirror access = mirror();
    std::vector<std::shared_ptr<Node>> made_groups;
    const auto store_path = [&] {
        if (missing.empty()) return store(std::nullopt);
        for (Node* parent = group;; parent = made_groups.back().get()) {
            auto [made, address] = link_in_mirror(access, *parent, missing.at(made_groups.size()));
            if (made_groups.size() + 1 == missing.size()) {
                made.target = tree.find(address);
                return store(made);
            }
            Node& between = *made_groups.emplace_back(file().add_node(NodeKind::group, address).shared_from_this());
            const Hid gcpl(H5Gget_create_plist(access.open(between)));
            tree.create(between, made,
                        [&](Note note) { return new_group_document(file().format(), gcpl, std::move(note)); });
        }
    };
    tree.change([&] {
        try {
            store_path();
        } catch (const std::exception&) {
            // A group that still holds a link, because the link could not be taken back, stays.
            for (; !made_groups.empty() && made_groups.back()->links().empty(); made_groups.pop_back()) {
                Node& made = *made_groups.back();
                made.home() == nullptr ? tree.forget(made) : tree.take_back(made);
            }
            throw;
        }
    });
}

void NewLinkLocation::undo() const {
    if (handle == nullptr || missing.empty() || group->kind != NodeKind::group ||
        group->links().contains(missing.front()))
        return;
    const Hid id = mirror().open(*group);
    if (H5Lexists(id, missing.front().c_str(), H5P_DEFAULT) > 0) H5Ldelete(id, missing.front().c_str(), H5P_DEFAULT);
    // Another writer may have taken the name.
    group->members.is_complete = !group->is_stored();
}

Handle* create_object(void* object, const H5VL_loc_params_t* location, const char* name, NodeKind kind, hid_t lapl,
                      const std::function<void*(const ResolvedLocation&)>& create,
                      const std::function<void(Handle&)>& inspect,
                      const std::function<Document(Handle&, Note)>& describe) {
    const KindInHdf5 native_kind = in_hdf5(kind);
    std::optional<NewLinkLocation> at;
    std::unique_ptr<Handle> made;
    const auto prepare = [&] {
        at = NewLinkLocation::resolve(object, location, name, lapl);
        made = std::make_unique<Handle>(check(create(*at)), native_kind.type);
        if (at->handle == nullptr) return;
        Node& node = at->file().add_node(kind, address_of(basic_info(made->raw, native_kind.type).token));
        made = std::make_unique<Handle>(made->raw, native_kind.type, at->handle->file, &node);
        inspect(*made);
    };
    const auto commit = [&] {
        if (at->handle == nullptr) return;
        at->commit([&](const std::optional<Link>& link) {
            at->file().tree.create(*made->node, link, [&](Note note) { return describe(*made, std::move(note)); });
        });
    };
    change_links(object, prepare, commit, [&] {
        if (made && made->file) made->file->tree.forget(*made->node);
        if (made) native_kind.close(made->raw, H5P_DEFAULT, nullptr);
        if (at) at->undo();
    });
    return made.release();
}

}  // namespace h5zarr
