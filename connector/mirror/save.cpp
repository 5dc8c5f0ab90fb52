#include "mirror/save.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "mapping/note.hpp"
#include "mirror/attributes.hpp"
#include "mirror/dimensions.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t max_hinted_members = 1000;

/// What is to change in one node's document. It is read from the mirror first, so that applying it calls no HDF5.
struct Revision {
    std::shared_ptr<Node> node;
    AttributeOwner owner{};
    std::map<std::string, std::optional<Attribute>> attributes{};
    std::exception_ptr failure{};
};

Revision revision_of(Mirror& mirror, const std::shared_ptr<Node>& node) {
    Revision revision{node, attribute_owner(mirror.file, *node)};
    for (const std::string& name : node->changed_attributes) {
        try {
            revision.attributes.emplace(name, read_attribute(mirror, *node, name));
        } catch (const Error& error) {  // the other attributes are saved all the same
            revision.failure = std::make_exception_ptr(
                Error(error.fault(), concat("the attribute ", name, " of ", hdf5_path(*node), ": ", error.what())));
        }
    }
    if (revision.attributes.contains("NAME")) {
        const auto type = read_attribute(mirror, *node, "CLASS");
        revision.owner.is_scale = type && is_bookkeeping(*type);
    }
    return revision;
}

void revise_attributes(const Revision& revision, Document& document, Json& note) {
    std::map<std::string, Json> entries;
    for (const Json& entry : member(note, "attributes")) entries[member(entry, "name").dump()] = entry;
    for (const auto& [name, attribute] : revision.attributes) {
        if (attribute) {
            entries[text_to_json(name).dump()] = put_attribute(document, *attribute, revision.owner);
        } else {
            remove_attribute(document, name, revision.owner);
            entries.erase(text_to_json(name).dump());
        }
    }
    // Ours in the order of their creation, then other writers'.
    Json ordered = Json::array();
    for (const std::string& name : revision.node->attribute_names) {
        if (auto entry = entries.extract(text_to_json(name).dump())) ordered.push_back(std::move(entry.mapped()));
    }
    for (auto& [name, entry] : entries) ordered.push_back(std::move(entry));
    note["attributes"] = std::move(ordered);
    if (note["attributes"].empty()) note.erase("attributes");
}

void revise_members(const Node& group, Json& note) {
    std::set<std::string> keys;
    for (const Json& key : note["members"]) {
        if (key.is_string()) keys.insert(key.get<std::string>());
    }
    for (const auto& [key, present] : group.member_changes) {
        if (present) {
            keys.insert(key);
        } else {
            keys.erase(key);
        }
    }
    note["members"] = keys;
    if (keys.size() > max_hinted_members) note.erase("members");
}

void revise(const Revision& revision, Document& document) {
    const Node& node = *revision.node;
    const Json before = read_note(document.attributes);
    Json note = before;
    for (const auto& [field, value] : node.note_changes.items()) {
        if (field == "next_order" && member(note, field) > value) continue;
        note[field] = value;
        if (value.is_null()) note.erase(field);
    }
    if (!revision.attributes.empty()) revise_attributes(revision, document, note);
    if (note.contains("members")) revise_members(node, note);
    if (node.has_unsaved_names) set_dimension_names(document, node.dataset->metadata.dimension_names);
    if (note != before) write_note(document.attributes, std::move(note));
}

void apply_revision(File& file, Revision& revision) noexcept {
    Node& node = *revision.node;
    try {
        if (!revision.attributes.empty() || !node.note_changes.empty() || node.has_unsaved_names ||
            node.note.contains("members")) {
            file.hierarchy->edit(stored_path(node), [&](Document& document) { revise(revision, document); });
        }
    } catch (...) {
        revision.failure = std::current_exception();
    }
}

void apply_revisions(File& file, std::vector<Revision>& revisions) {
    constexpr std::size_t max_remote_threads = 16;
    const bool is_remote = file.hierarchy->store().is_remote();
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (std::size_t at = next++; at < revisions.size(); at = next++) apply_revision(file, revisions[at]);
    };
    std::vector<std::jthread> helpers;
    while (is_remote && helpers.size() + 1 < std::min(max_remote_threads, revisions.size())) helpers.emplace_back(work);
    work();
}

void mark_saved(File& file, const std::shared_ptr<Node>& node) {
    node->changed_attributes.clear();
    node->member_changes.clear();
    node->note_changes = {};
    node->has_unsaved_names = node->has_changed_dimensions = false;
    file.unsaved.erase(node);
}

void save_metadata(Mirror& mirror) {
    File& file = mirror.file;
    if (!file.team->leads()) return discard_unsaved(file);
    update_dimension_names(mirror);
    std::vector<Revision> revisions;
    revisions.reserve(file.unsaved.size());
    for (const auto& node : file.unsaved) revisions.push_back(revision_of(mirror, node));
    file.table.save();
    apply_revisions(file, revisions);
    for (const Revision& revision : revisions) {
        if (!revision.failure) mark_saved(file, revision.node);
    }
    for (const Revision& revision : revisions) {
        if (revision.failure) std::rethrow_exception(revision.failure);
    }
}

/// Runs every step, whichever of them fail, and then throws the first failure.
class Attempts {
public:
    void run(const std::function<void()>& step) {
        try {
            step();
        } catch (const std::exception&) {
            if (!failure_) failure_ = std::current_exception();
        }
    }
    void finish() const {
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    std::exception_ptr failure_;
};

void save_chunks(File& file, Attempts& attempts) {
    attempts.run([&] { file.table.save(); });
    const std::vector written(file.written.begin(), file.written.end());
    for (const auto& node : written) attempts.run([&] { file.array_of(*node).start_flush(); });
    for (const auto& node : written) {
        attempts.run([&] {
            file.array_of(*node).flush();
            file.written.erase(node);
        });
    }
}

}  // namespace

void discard_unsaved(File& file) {
    while (!file.unsaved.empty()) mark_saved(file, std::shared_ptr(*file.unsaved.begin()));
}

void save_file(Mirror& mirror) {
    File& file = mirror.file;
    if (!file.is_writable()) return;
    Attempts attempts;
    file.team->together([&] { save_chunks(file, attempts); });
    file.team->together([&] {
        attempts.run([&] { save_metadata(mirror); });
        attempts.run([&] { file.prune_unlinked_group(); });
        attempts.run([&] { file.hierarchy->flush(); });
        attempts.finish();
    });
}

void save_node(Mirror& mirror, Node& node) {
    File& file = mirror.file;
    if (!file.is_writable()) return;
    file.table.save();
    if (node.dataset && node.dataset->array) node.dataset->array->flush();
    if (file.team->leads() && file.unsaved.contains(node.shared_from_this())) save_metadata(mirror);
    file.hierarchy->flush();
}

}  // namespace h5zarr
