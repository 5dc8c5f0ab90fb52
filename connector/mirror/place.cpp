#include "mirror/place.hpp"

#include <algorithm>

#include "mapping/note.hpp"
#include "mirror/dimensions.hpp"
#include "mirror/external.hpp"
#include "mirror/load.hpp"
#include "mirror/member.hpp"
#include "mirror/reload.hpp"

namespace h5zarr {
namespace {

std::deque<std::string> split_path(const std::string& path) {
    std::deque<std::string> names;
    for (std::size_t at = 0; at < path.size();) {
        const std::size_t end = std::min(path.find('/', at), path.size());
        if (end > at && path.compare(at, end - at, ".") != 0) names.push_back(path.substr(at, end - at));
        at = end + 1;
    }
    return names;
}

bool is_current(Mirror& mirror, Node& node) { return node.epoch == mirror.file.epoch || refresh_node(mirror, node); }

}  // namespace

Place::Place(void* object, const H5VL_loc_params_t* location, Aim aim, const char* path, hid_t lapl)
    : raw(raw_of(object)), where(*location), name(path), handle(in_store(object)), lapl_(lapl) {
    if (handle == nullptr) return;
    Mirror way = mirror();
    load_root(way);
    attempt([&] { reload_doubtful_links(way); });  // a change, or a flush, reports what stands in its way
    if (where.type == H5VL_OBJECT_BY_TOKEN) {
        node = &file().tree.node_at(address_of(*where.loc_data.loc_by_token.token));
    } else if (where.type == H5VL_OBJECT_BY_NAME) {
        lapl_ = where.loc_data.loc_by_name.lapl_id;
        walk(*handle->node, where.loc_data.loc_by_name.name, aim);
    } else if (where.type == H5VL_OBJECT_BY_IDX) {
        lapl_ = where.loc_data.loc_by_idx.lapl_id;
        walk(*handle->node, where.loc_data.loc_by_idx.name, Aim::object);
        if (aim != Aim::owner && node != nullptr) pick_by_index(aim);
    } else if (path != nullptr || handle->node == file().tree.root().shared_from_this()) {
        walk(*handle->node, path == nullptr ? "" : path, aim);
    } else {
        node = handle->node.get();
    }
}

void Place::walk(Node& start, const std::string& path, Aim aim) {
    Mirror way = mirror();
    node = path.starts_with('/') ? &file().tree.root() : &start;
    if (node == &file().tree.root()) is_current(way, *node);
    link = nullptr;
    group = nullptr;
    if (path.empty()) return;
    for (missing = split_path(path); !missing.empty();) {
        group = std::exchange(node, nullptr);
        link = group->kind == NodeKind::group ? step(*group, missing.front(), aim) : nullptr;
        if (link == nullptr) return;
        missing.pop_front();
        node = link->target;
        if (node != nullptr || (missing.empty() && (aim == Aim::link || aim == Aim::vacancy))) continue;

        if (!take_link_budget()) fail(Fault::other, "too many links");
        if (link->type == H5L_TYPE_EXTERNAL) {
            std::string rest;
            for (const std::string& component : missing) rest += '/' + component;
            return cross(*link, rest, aim);
        }
        if (link->type != H5L_TYPE_SOFT)
            fail(Fault::unsupported, "user-defined links are not followed in a Zarr store");
        const std::deque<std::string> detour = split_path(link->value);
        missing.insert(missing.begin(), detour.begin(), detour.end());
        node = link->value.starts_with('/') ? &file().tree.root() : group;
    }
}

Link* Place::step(Node& from, const std::string& component, Aim aim) {
    Mirror way = mirror();
    if (aim == Aim::vacancy && !from.links.contains(component) &&
        std::exchange(file().last_free, {}) == std::pair<const Node*, std::string>(&from, component)) {
        return nullptr;
    }
    Link* found = find_link(way, from, component);
    if (found != nullptr && found->target != nullptr && !is_current(way, *found->target)) {
        found = find_link(way, from, component);
    }
    // A dimension-only scale is known only from its siblings. A writer's test for a free name does not list them.
    const bool expects_it = aim == Aim::object || aim == Aim::owner || !file().is_writable();
    if (found == nullptr && expects_it && may_imply_scales(from)) {
        try_completing(way, from);
        found = find_link(way, from, component);
    }
    if (found == nullptr && aim != Aim::vacancy && leads_to_node(from)) found = find_link(way, from, component);
    return found;
}

/// On a host that cannot list, a folder with no document is known for a group only by the rest of a path through it.
bool Place::leads_to_node(const Node& from) const {
    Hierarchy& hierarchy = *file().hierarchy;
    if (missing.size() < 2 || missing.size() > max_depth || !hierarchy.store().is_remote()) return false;
    std::vector<std::string> paths;
    for (const std::string& component : missing) {
        paths.push_back(
            join_key(paths.empty() ? stored_path(from) : paths.back(), member_key(component, file().format())));
    }
    const std::vector<Lookup> found = hierarchy.read_all_fresh(std::span(paths).subspan(1));
    if (std::ranges::none_of(found, [](const Lookup& lookup) { return lookup.document.has_value(); })) return false;
    hierarchy.assume_implicit_group(paths.front());
    return true;
}

bool Place::take_link_budget() {
    if (!links_left_)
        check(H5Pget_nlinks(lapl_ == H5P_DEFAULT ? H5P_LINK_ACCESS_DEFAULT : lapl_, &links_left_.emplace()));
    return (*links_left_)-- > 0;
}

void Place::cross(const Link& external, const std::string& rest, Aim aim) {
    const auto target = external.external_target();
    if (!target) fail(Fault::damaged, "the external link ", external.name, " is malformed");
    const auto& [other_file, path] = *target;
    crossed_.push_back(open_linked_file(file(), other_file, hdf5_path(*external.parent), path, lapl_));
    Handle* other = handle_of(crossed_.back());
    raw = other->raw;
    where.obj_type = H5I_FILE;
    set_path(path + rest);
    handle = in_store(other);
    node = group = nullptr;
    link = nullptr;
    missing.clear();
    if (handle == nullptr) return;
    Mirror way = mirror();
    load_root(way);
    walk(file().tree.root(), std::string(path_), aim);
}

void Place::set_path(std::string path) {
    path_ = std::move(path);
    if (where.type == H5VL_OBJECT_BY_NAME) {
        where.loc_data.loc_by_name.name = path_.c_str();
    } else if (where.type == H5VL_OBJECT_BY_IDX) {
        where.loc_data.loc_by_idx.name = path_.c_str();
    } else {
        name = path_.c_str();
    }
}

void Place::pick_by_index(Aim aim) {
    Mirror way = mirror();
    complete_group(way, *node);
    H5VL_loc_by_idx_t& index = where.loc_data.loc_by_idx;
    index.order = definite(index.order);
    const std::string picked = query_text([&](char* buffer, std::size_t size) {
        std::size_t length = 0;
        H5VL_link_get_args_t arguments{.op_type = H5VL_LINK_GET_NAME, .args = {.get_name = {size, buffer, &length}}};
        check(native().link_cls.get(raw, &where, &arguments, H5P_DEFAULT, nullptr));
        return static_cast<ssize_t>(length);
    });
    if (aim != Aim::object) return walk(*node, picked, aim);
    const std::string path = concat(index.name, '/', picked);
    where.type = H5VL_OBJECT_BY_NAME;
    where.loc_data.loc_by_name = {nullptr, lapl_};
    set_path(path);
    walk(*node, picked, aim);
}

void Place::require_openable() const {
    if (node != nullptr && !node->opens) std::rethrow_exception(node->failure);
}

Handle* Place::opened(void* object, H5I_type_t type) const {
    check(object);
    if (handle == nullptr) return new Handle(object, type);
    return node == nullptr ? wrap(object, type) : new Handle(object, type, handle->file, node);
}

}  // namespace h5zarr
