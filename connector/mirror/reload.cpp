#include "mirror/reload.hpp"

#include "tree/record.hpp"

namespace h5zarr {
namespace {

/// A link, named so that it can be found again after others have gone.
struct LinkName {
    explicit LinkName(const Link& link) : group(link.parent->shared_from_this()), name(link.name) {}

    [[nodiscard]] Link* find() const { return group->loaded_link(name); }

    std::shared_ptr<Node> group;
    std::string name;
};

void drop_link(Mirror& mirror, Link& link) {
    std::vector<LinkName> doomed;
    if (link.is_home()) {
        for_each_within(*link.target, [&](Node& below) {
            for (const Link* other : below.links_in()) {
                if (!other->is_home() && !other->parent->is_within(*link.target)) doomed.emplace_back(*other);
            }
        });
    }
    doomed.emplace_back(link);
    for (const LinkName& name : doomed) {
        Link& gone = *name.find();
        mirror.remove(gone);
        mirror.file.tree.forget_deleted(gone);
    }
}

}  // namespace

void reload_doubtful_links(Mirror& mirror) {
    Tree& tree = mirror.file.tree;
    tree.tidy();
    for (const Link* top = tree.link_in_doubt(); top != nullptr; top = tree.link_in_doubt()) {
        std::vector<LinkName> names;
        std::vector<std::string> paths;
        const auto look_up = [&](const Link& link) {
            if (link.target != nullptr && link.target->backing() == Backing::implied_scale) return;
            names.emplace_back(link);
            paths.push_back(link.is_home() ? stored_path(*link.target) : record_path(link));
        };
        look_up(*top);
        if (top->is_home()) {
            for_each_within(*top->target, [&](Node& below) {
                below.members.is_complete = false;
                below.members.has_hidden_child.reset();
                for (const auto& entry : below.links()) look_up(entry.second);
            });
        }
        std::vector<Lookup> found = mirror.file.hierarchy->read_all_fresh(paths);
        for (std::size_t at = 0; at < names.size(); ++at) {
            Link* link = names[at].find();
            if (link != nullptr && !found[at].take()) drop_link(mirror, *link);
        }
        tree.end_doubt();
    }
}

}  // namespace h5zarr
