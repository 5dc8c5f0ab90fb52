// A node is stored at one of its hard links, its home; each other link is a small record in its group's hidden child.
// When the home is removed, the node moves to another link, or out of the way while it is open, or is deleted. The
// same is first settled for each node below it.
#include "tree/edit.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "mapping/note.hpp"

namespace h5zarr {
namespace {

void note_member(File& file, const Link& link, bool hidden, bool present) {
    link.parent->member_changes[relative_key(link, hidden)] = present;
    file.mark_unsaved(*link.parent);
}

void note_departure(File& file, const Node& node) {
    if (node.home != nullptr) note_member(file, *node.home, node.is_hidden(), false);
}

/// Makes the hidden group that a node at this link will lie in, if any; a null link stands for none at all.
void need_hidden_parent(File& file, const Node& node, const Link* link) {
    if (link == nullptr) return file.need_unlinked_group();
    if (node.is_hidden()) file.need_hidden_child(*link->parent);
}

std::string record_path(const Link& link) { return join_key(stored_path(*link.parent), relative_key(link, true)); }

void write_record(File& file, const Link& link) {
    file.need_hidden_child(*link.parent);
    Json note = link_fields(link);
    note["kind"] = "link";
    if (link.type == H5L_TYPE_HARD) {
        note["link"] = "hard";
    } else if (link.type == H5L_TYPE_SOFT) {
        note.update({{"link", "soft"}, {"path", text_to_json(link.value)}});
    } else if (const auto external = link.external_target()) {
        note.update(
            {{"link", "external"}, {"file", text_to_json(external->first)}, {"path", text_to_json(external->second)}});
    } else {
        note.update({{"link", int{link.type}}, {"value", to_base64(link.value)}});
    }
    Document record = group_document(file.format());
    write_note(record.attributes, std::move(note));
    if (file.team->leads() && !file.hierarchy->add(record_path(link), record)) {
        file.hierarchy->edit(record_path(link), [&](Document& found) {
            // The record of a hard link that did not load is what a killed writer left.
            if (member(read_note(found.attributes), "link") != "hard") fail(Fault::exists, "name already exists");
            found = record;
        });
    }
    note_member(file, link, true, true);
}

void erase_record(File& file, const Link& link) {
    if (file.team->leads()) file.hierarchy->erase(record_path(link));
    note_member(file, link, true, false);
}

void free_path(File& file, const Link& link) {
    if (link.parent->is_synthetic) fail(Fault::unsupported, "a store whose root is an array can hold nothing else");
    if (file.team->leads()) file.table.clear_for_reuse(link_path(link));
}

/// Stores a draft at its first link.
void publish_draft(File& file, Node& node, Link& home) {
    Document document = node.draft->document;
    Json note = node.note;
    note.update(link_fields(home));
    write_note(document.attributes, note);
    const DimensionNames names = default_names(home.key, node.dataset->metadata.shape.size());
    set_dimension_names(document, names);
    if (!file.hierarchy->add(link_path(home), document)) fail(Fault::exists, "name already exists: ", link_path(home));
    file.table.copy_within(node.own_path, link_path(home));
    file.table.remove_within(std::exchange(node.own_path, {}));
    file.unlinked.erase(&node);
    node.note = std::move(note);
    node.dataset->metadata.dimension_names = names;
    node.home = &home;
    note_member(file, home, false, true);
}

/// Moves a node's folder to a new home, or among the unlinked objects if `home` is null.
void relocate(File& file, Node& node, Link* home) {
    if (node.is_synthetic || (node.home != nullptr && node.home->parent->is_synthetic)) {
        fail(Fault::unsupported, hdf5_path(node), " has no Zarr name of its own, so it cannot be moved");
    }
    const bool hidden = node.is_hidden();
    need_hidden_parent(file, node, home);
    const std::string from = link_path(node);
    const std::string to = home == nullptr ? file.new_unlinked_path() : link_path(*home);
    const auto arrays = [&](const std::function<void(Node&, Array&)>& visit) {
        for_each_within(node, [&](Node& below) {
            if (below.dataset && below.dataset->array) visit(below, *below.dataset->array);
        });
    };
    arrays([](Node&, Array& array) { array.flush(); });
    if (file.team->leads()) {
        if (file.table.copy_within(from, to)) file.table.save();
        file.hierarchy->move(stored_path(node), home != nullptr && hidden ? record_path(*home) : to);
        file.table.remove_within(from);
    }

    note_departure(file, node);
    node.home = home;
    node.own_path = home == nullptr ? to : "";
    arrays([](Node& below, Array& array) { array.set_path(stored_path(below)); });
    if (home == nullptr) {
        file.unlinked.insert(&node);
        return;
    }
    file.unlinked.erase(&node);
    note_member(file, *home, hidden, true);
    const Json fields = link_fields(*home);
    for (const char* field : {"name", "order", "utf8"}) {
        if (member(node.note, field) != member(fields, field))
            node.note[field] = node.note_changes[field] = member(fields, field);
    }
    node.has_changed_dimensions = node.dataset != nullptr;
    file.mark_unsaved(node);
}

/// Swaps a node's home for another of its links. The old home, if it `stays`, becomes a record.
void change_home(File& file, Node& node, Link* home, bool stays) {
    Link* const old = stays ? node.home : nullptr;
    // A record is written before the move and erased after it, unless it lies just where the node does.
    const bool shares_place = node.is_hidden();
    if (old != nullptr && !shares_place) write_record(file, *old);
    if (home != nullptr && shares_place) erase_record(file, *home);
    relocate(file, node, home);
    if (home != nullptr && !shares_place) erase_record(file, *home);
    if (old != nullptr && shares_place) write_record(file, *old);
    if (old != nullptr && file.team->leads()) file.table.add_link(link_path(node), link_path(*old));
}

/// A link to `node` that will outlive `doomed`; one that the root leads to, if there is a choice.
Link* surviving_link(const Node& node, const Node& doomed) {
    // Ranks load links in different orders and must choose alike, so the path decides.
    const auto rank = [](const Link& link) { return std::pair(!link.parent->is_reachable(), link_path(link)); };
    Link* best = nullptr;
    for (Link* link : node.links_in) {
        if (link == node.home || link->parent->is_within(doomed)) continue;
        if (best == nullptr || rank(*link) < rank(*best)) best = link;
    }
    return best;
}

/// A named type with an id may be in use by datasets and attributes that are not loaded.
bool is_used_type(File& file, const Node& node) {
    return node.kind == NodeKind::type && !file.table.ids_at(link_path(node)).empty();
}

void erase_node(File& file, Node& node) {
    for_each_within(node, [&](Node& below) {
        if (below.dataset) below.dataset->array.reset();
        file.written.erase(below.shared_from_this());
    });
    if (file.team->leads() && !node.is_synthetic) {
        if (!node.draft) file.hierarchy->erase(stored_path(node));
        file.table.remove_within(link_path(node));
    }
    note_departure(file, node);
    file.forget(node);
}

/// Moves away the nodes below `doomed` that `rescue` chooses. False if it chose none.
bool rescue_below(Node& doomed, const std::function<bool(Node&)>& rescue) {
    std::vector<Node*> below;
    for_each_within(doomed, [&](Node& node) { below.push_back(&node); });
    bool any = false;
    for (Node* node : below) any |= node != &doomed && node->is_within(doomed) && rescue(*node);
    return any;
}

/// Takes a node from its home, or from among the unlinked objects.
void evict(File& file, Node& node) {
    Link* const old_home = node.home;
    const bool may_revive = any_within(node, [](const Node& below) { return below.links_in.size() > 1; });
    // Ranks close their objects at different times, so a team keeps what it unlinks until the file closes.
    const auto is_open = [&](const Node& one) {
        return !file.is_closing && (one.open_handles > 0 || (file.is_parallel() && &one == &node));
    };
    const auto leave = [&](Link* home) {
        change_home(file, node, home, false);
        if (old_home != nullptr) detach(*old_home);
    };
    const auto to_other_link = [&](Node& below) {
        Link* link = surviving_link(below, node);
        if (link != nullptr) change_home(file, below, link, true);
        return link != nullptr;
    };
    const auto out_of_the_way = [&](Node& below) {
        const bool outlives = !below.is_synthetic && (is_open(below) || is_used_type(file, below));
        // Its old group can only come back to life through a further hard link.
        if (outlives) change_home(file, below, nullptr, may_revive);
        return outlives;
    };
    for (;;) {
        if (Link* link = surviving_link(node, node)) return leave(link);
        if (rescue_below(node, to_other_link)) continue;
        if (!node.is_synthetic && (is_open(node) || is_used_type(file, node))) {
            if (old_home != nullptr) leave(nullptr);
            return;
        }
        if (!rescue_below(node, out_of_the_way)) return erase_node(file, node);
    }
}

/// A named type that stays stored for its users is loaded anew when one of them needs it: the mirror frees its own
/// as soon as it sees no use.
void forget_idle_types(File& file) {
    std::erase_if(file.unlinked, [&](Node* node) {
        if (node->kind != NodeKind::type || node->open_handles > 0 || !node->links_in.empty()) return false;
        file.unsaved.erase(node->shared_from_this());
        std::erase_if(file.by_id, [&](const auto& entry) { return entry.second.lock().get() == node; });
        const bool stays = is_used_type(file, *node);
        file.keeps_unlinked_types |= stays;
        return stays;
    });
}

}  // namespace

Link new_link(File& file, Node& group, const std::string& name, bool has_utf8_name) {
    Link link{&group, name, member_key(name, file.format())};
    link.has_utf8_name = has_utf8_name;
    if (const Json& next = member(group.note, "next_order"); next.is_number_integer()) {
        link.order = next.get<std::int64_t>();
        group.note["next_order"] = group.note_changes["next_order"] = *link.order + 1;
    }
    return link;
}

Json link_fields(const Link& link) {
    Json fields = Json::object();
    if (link.key != link.name) fields["name"] = text_to_json(link.name);
    if (link.order) fields["order"] = *link.order;
    if (link.has_utf8_name) fields["utf8"] = true;
    return fields;
}

void read_link_fields(const Json& note, Link& link) {
    if (member(note, "order").is_number_integer()) link.order = note["order"].get<std::int64_t>();
    link.has_utf8_name = member(note, "utf8") == true;
    if (member(note, "kind") != "link") return;
    const Json& type = note.at("link");
    if (type == "soft") {
        link.type = H5L_TYPE_SOFT;
        link.value = text_from_json(note.at("path"));
    } else if (type == "external") {
        link.type = H5L_TYPE_EXTERNAL;
        link.value = concat('\0', text_from_json(note.at("file")), '\0', text_from_json(note.at("path")), '\0');
    } else if (type != "hard") {
        if (!(type >= H5L_TYPE_UD_MIN && type <= H5L_TYPE_MAX)) fail(Fault::damaged, "unknown link type ", type.dump());
        link.type = static_cast<H5L_type_t>(type.get<int>());
        link.value = from_base64(note.at("value").get<std::string>());
    }
}

void store_node(File& file, Node& node, const std::optional<Link>& link,
                const std::function<Document(Json)>& document) {
    const bool hidden = node.is_hidden();
    if (link) free_path(file, *link);
    const bool is_draft = !link && node.dataset && !hidden && !file.is_parallel() && !file.root->is_synthetic;
    if (!is_draft) need_hidden_parent(file, node, link ? &*link : nullptr);
    const std::string path =
        link ? join_key(stored_path(*link->parent), relative_key(*link, hidden)) : file.new_unlinked_path();
    const Document made = document(link ? link_fields(*link) : Json::object());
    node.note = read_note(made.attributes);
    node.has_loaded_attributes = node.is_complete = true;
    node.has_hidden_child = false;
    if (is_draft) {
        node.draft = std::make_unique<DatasetDraft>(DatasetDraft{made});
    } else if (file.team->leads() && !file.hierarchy->add(path, made)) {
        // Writers that each make the group for their own members share it.
        const auto first = file.hierarchy->read_fresh(path);
        if (node.kind != NodeKind::group || !first || first->is_array)
            fail(Fault::exists, "name already exists: ", path);
        node.stored_attributes = first->attributes;
        node.note = read_note(first->attributes);
        node.has_loaded_attributes = node.is_complete = false;
        node.has_hidden_child.reset();
    }
    if (!link) {
        node.own_path = path;
        file.unlinked.insert(&node);
        return;
    }
    Link home = *link;
    home.target = &node;
    node.home = &file.attach(std::move(home));
    note_member(file, *node.home, hidden, true);
}

void store_link(File& file, const Link& link) {
    free_path(file, link);
    Node* const target = link.target;
    if (target != nullptr && target->is_synthetic) fail(Fault::unsupported, hdf5_path(*target), " is not stored");
    // A link takes an unlinked object in, and a node from inside one if Zarr readers can then see it.
    const bool adopts = target != nullptr && !target->is_reachable() && !link.parent->is_within(*target) &&
                        (target->home == nullptr || link.parent->is_reachable());
    Link& added = file.attach(link);
    try {
        if (adopts && target->draft) {
            publish_draft(file, *target, added);
        } else if (adopts && target->home == nullptr) {
            return relocate(file, *target, &added);
        } else {
            write_record(file, added);
        }
    } catch (...) {
        detach(added);
        throw;
    }
    if (target != nullptr && target->draft) return file.finish_draft(*target);
    if (target != nullptr && file.team->leads()) file.table.add_link(link_path(*target), link_path(added));
    if (adopts) change_home(file, *target, &added, true);
}

void move_link(File& file, Link& link, Link to) {
    to.type = link.type;
    to.target = link.target;
    to.value = link.value;
    if (link.target == nullptr || link.target->home != &link || to.parent->is_within(*link.target)) {
        store_link(file, to);
        if (file.team->leads()) file.table.save();
        return remove_link(file, link);
    }
    free_path(file, to);
    Link& added = file.attach(std::move(to));
    try {
        relocate(file, *link.target, &added);
    } catch (...) {
        detach(added);
        throw;
    }
    detach(link);
}

void remove_link(File& file, Link& link) {
    if (link.parent->is_synthetic) fail(Fault::unsupported, "the array at the root of a store cannot be deleted");
    if (link.target != nullptr && link.target->home == &link) {
        evict(file, *link.target);
    } else {
        erase_record(file, link);
        if (file.team->leads()) file.table.remove_within(link_path(link));
        detach(link);
    }
    forget_idle_types(file);
}

void release_unlinked(File& file, Node& node) {
    evict(file, node);
    forget_idle_types(file);
}

}  // namespace h5zarr
