#include "tree/file.hpp"

#include <algorithm>

#include "mapping/note.hpp"

namespace h5zarr {

void File::require_writable() const {
    if (!is_writable()) fail(Fault::other, "no write intent on file: the store was opened read-only");
}

Node& File::node_at(haddr_t address) const {
    const auto found = by_address.find(address);
    if (found == by_address.end()) {
        fail(Fault::other, "no object is at address ", address,
             ": it was deleted, or the address is from another open");
    }
    return *found->second;
}

Node& File::add_node(NodeKind kind, haddr_t address) {
    const auto node = by_address[address] = std::make_shared<Node>();
    node->kind = kind;
    node->address = address;
    node->epoch = epoch;
    return *node;
}

Link& File::attach(Link link) {
    link.serial = link.parent->last_serial = ++serial;
    Link& attached = link.parent->links.try_emplace(link.name, link).first->second;
    if (attached.target != nullptr) attached.target->links_in.push_back(&attached);
    return attached;
}

void File::forget(Node& node) {
    std::vector<std::shared_ptr<Node>> doomed;
    for_each_within(node, [&](Node& below) { doomed.push_back(below.shared_from_this()); });
    unlinked.erase(&node);
    if (node.home != nullptr) detach(*node.home);
    for (const auto& below : doomed) {
        while (!below->links.empty()) detach(below->links.begin()->second);
        // A handle to one of its attributes may outlive it. Nothing done through that is stored.
        below->home = nullptr;
        below->own_path = reserved_name;
        below->is_synthetic = true;
        unsaved.erase(below);
        written.erase(below);
        // The mirror may have freed an unlinked object's address already, and used it again.
        const auto at = by_address.find(below->address);
        if (at != by_address.end() && at->second == below) by_address.erase(at);
    }
}

void File::need_hidden_child(Node& group) const {
    if (group.is_synthetic) fail(Fault::unsupported, "a store whose root is an array can hold nothing else");
    if (group.has_hidden_child == true) return;
    if (team->leads()) add_hidden_group(*hierarchy, join_key(stored_path(group), reserved_name));
    group.has_hidden_child = true;
}

void File::finish_draft(Node& node) {
    const std::unique_ptr<DatasetDraft> draft = std::move(node.draft);
    if (!node.changed_attributes.empty() || !node.note_changes.empty()) mark_unsaved(node);
    if (!draft->elements) return;
    Array& array = array_to_change(node);
    std::vector<Span> all;
    for (const Index length : array.metadata().shape) all.push_back({.count = length});
    if (array.metadata().type.is_variable()) return array.write_values(Hyperslab(all), draft->elements->values);
    array.write(Hyperslab(all), draft->elements->bytes.data());
}

Array& File::array_of(Node& node) {
    if (node.failure) std::rethrow_exception(node.failure);
    if (node.draft) {
        need_unlinked_group();
        hierarchy->add(node.own_path, node.draft->document);
        finish_draft(node);
    }
    Dataset& dataset = *node.dataset;
    try {
        if (!dataset.array)
            dataset.array = std::make_unique<Array>(hierarchy, stored_path(node), dataset.metadata, dataset.is_new);
    } catch (const Error& error) {
        fail(error.fault(), array_key(stored_path(node)), ": ", error.what());
    }
    return *dataset.array;
}

Array& File::array_to_change(Node& node) {
    require_writable();
    if (node.is_synthetic) {
        fail(Fault::unsupported, hdf5_path(node),
             " only stands for a dimension's name: delete it, and create a dataset");
    }
    Array& array = array_of(node);
    node.dataset->chunks.reset();
    written.insert(node.shared_from_this());
    return array;
}

void File::mark_unsaved(Node& node) {
    if (!node.is_synthetic && !node.draft) unsaved.insert(node.shared_from_this());
}

std::string File::id_of(Node& node) {
    std::string id = table.id_for(link_path(node));
    by_id[id] = node.weak_from_this();
    // Any rank may write a reference on its own, and the next collective move must know of it.
    if (is_parallel()) table.save();
    return id;
}

std::string File::new_unlinked_path() { return concat(unlinked_group, '/', ++unlinked_count); }

void File::need_unlinked_group() {
    if (root->is_synthetic) fail(Fault::unsupported, "a store whose root is an array can hold nothing else");
    if (has_unlinked_group || !team->leads()) return;
    add_hidden_group(*hierarchy, unlinked_group);
    has_unlinked_group = true;
}

void File::prune_unlinked_group() {
    const auto is_stored = [](const Node* node) { return !node->draft; };
    if (!has_unlinked_group || keeps_unlinked_types || std::ranges::any_of(unlinked, is_stored)) return;
    hierarchy->erase(unlinked_group);
    has_unlinked_group = false;
}

}  // namespace h5zarr
