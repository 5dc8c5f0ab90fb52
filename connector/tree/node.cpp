#include "tree/node.hpp"

#include <algorithm>

#include "mapping/note.hpp"

namespace h5zarr {

bool Node::is_within(const Node& ancestor) const {
    return this == &ancestor || (home != nullptr && home->parent->is_within(ancestor));
}

bool Node::is_reachable() const { return home == nullptr ? own_path.empty() : home->parent->is_reachable(); }

bool Node::has_attribute(const std::string& name) const {
    return std::ranges::find(attribute_names, name) != attribute_names.end();
}

std::string relative_key(const Link& link, bool hidden) {
    return hidden ? join_key(reserved_name, link.key) : link.key;
}

std::string stored_path(const Node& node) {
    if (node.home == nullptr) return node.own_path;
    return join_key(stored_path(*node.home->parent), relative_key(*node.home, node.is_hidden()));
}

std::string link_path(const Link& link) { return join_key(stored_path(*link.parent), link.key); }

std::string link_path(const Node& node) { return node.home == nullptr ? node.own_path : link_path(*node.home); }

std::string hdf5_path(const Node& node) {
    if (!node.is_reachable()) return "";
    std::string path;
    for (const Link* link = node.home; link != nullptr; link = link->parent->home) path.insert(0, '/' + link->name);
    return path.empty() ? "/" : path;
}

void for_each_within(Node& node, const std::function<void(Node&)>& visit) {
    visit(node);
    for (auto& [name, link] : node.links) {
        if (link.target != nullptr && link.target->home == &link) for_each_within(*link.target, visit);
    }
}

bool any_within(Node& node, const std::function<bool(const Node&)>& test) {
    bool found = false;
    for_each_within(node, [&](const Node& below) { found = found || test(below); });
    return found;
}

void detach(Link& link) {
    if (link.target != nullptr) std::erase(link.target->links_in, &link);
    link.parent->links.erase(link.parent->links.find(link.name));
}

}  // namespace h5zarr
