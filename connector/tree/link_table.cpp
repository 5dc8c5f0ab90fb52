#include "tree/link_table.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "mapping/note.hpp"

namespace h5zarr {
namespace {

/// The items of a set or map of entries whose paths are in the half-open range.
template <class Sorted>
auto between_paths(const Sorted& sorted, const std::string& first, const std::string& end) {
    return std::ranges::subrange(sorted.lower_bound({first, ""}), sorted.lower_bound({end, ""}));
}

/// Those at a path, and those below it. '0' follows '/'.
template <class Sorted>
auto ranges_within(const Sorted& sorted, const std::string& path) {
    return std::array{between_paths(sorted, path, path + '\0'), between_paths(sorted, path + '/', path + '0')};
}

}  // namespace

void LinkTable::Entries::set(const Entry& entry, bool is_present) {
    std::set<std::string>& listed = paths[entry.second];
    if (is_present) {
        listed.insert(entry.first);
        by_path.insert(entry);
    } else {
        listed.erase(entry.first);
        by_path.erase(entry);
    }
}

LinkTable::Entries LinkTable::with_changes(const std::optional<Document>& hidden_child) const {
    const Note note = hidden_child ? read_note(hidden_child->attributes) : Note();
    Entries table;
    if (note.ids.is_present()) table.paths = note.ids.value();
    for (const auto& [id, paths] : table.paths) {
        for (const std::string& path : paths) table.by_path.emplace(path, id);
    }
    for (const auto& [entry, is_added] : changes_) table.set(entry, is_added);
    return table;
}

LinkTable::Entries& LinkTable::entries() {
    if (!entries_) entries_ = with_changes(hierarchy_.root().is_array ? std::nullopt : hierarchy_.read(reserved_name));
    return *entries_;
}

void LinkTable::refresh() {
    if (hierarchy_.root().is_array) return load();
    const std::optional<Version> version = hierarchy_.store().version(hierarchy_.attributes_key(reserved_name));
    if (entries_ && version && !version->empty() && version == version_) return;
    entries_ = with_changes(version ? hierarchy_.read(reserved_name) : std::nullopt);
    version_ = version;
}

void LinkTable::unload() {
    entries_.reset();
    version_.reset();
}

std::vector<Lookup> LinkTable::read_with(std::vector<std::string> paths) {
    if (entries_ || !hierarchy_.store().is_remote()) return hierarchy_.read_all(paths);
    paths.emplace_back(reserved_name);
    std::vector<Lookup> lookups = hierarchy_.read_all(paths);
    if (!lookups.back().error) entries_ = with_changes(lookups.back().document);
    lookups.pop_back();
    return lookups;
}

std::vector<std::string> LinkTable::ids_at(const std::string& path) {
    std::vector<std::string> ids;
    for (const Entry& entry : between_paths(entries().by_path, path, path + '\0')) ids.push_back(entry.second);
    return ids;
}

std::vector<LinkTable::Entry> LinkTable::within(const std::string& path) {
    std::vector<Entry> found;
    for (const auto& range : ranges_within(entries().by_path, path))
        found.insert(found.end(), range.begin(), range.end());
    return found;
}

std::vector<LinkTable::Entry> LinkTable::moved(const std::string& from, const std::string& to) {
    std::vector<Entry> found = within(from);
    for (Entry& entry : found) entry.first.replace(0, from.size(), to);
    return found;
}

std::optional<std::vector<std::string>> LinkTable::paths_of(const std::string& id) {
    const auto found = entries().paths.find(id);
    if (found == entries().paths.end()) return std::nullopt;
    return std::vector<std::string>(found->second.begin(), found->second.end());
}

std::string LinkTable::id_for(const std::string& path) {
    if (const auto ids = ids_at(path); !ids.empty()) return ids.front();
    if (hierarchy_.root().is_array) fail(Fault::unsupported, "a store whose root is an array cannot hold references");
    return add({{path, random_id()}}).front().second;
}

void LinkTable::add_link(const std::string& from, const std::string& to) {
    id_for(from);
    for (const std::string& id : ids_at(from)) add({{to, id}});
}

std::vector<LinkTable::Entry> LinkTable::add(std::vector<Entry> added) {
    for (const Entry& entry : added) changes_[entry] = true;
    std::erase_if(added, [&](const Entry& entry) { return entries_ && entries_->by_path.contains(entry); });
    for (const Entry& entry : added) entries().set(entry, true);
    return added;
}

void LinkTable::remove(const std::vector<Entry>& removed) {
    for (const Entry& entry : removed) {
        changes_[entry] = false;
        if (entries_) entries_->set(entry, false);
    }
}

void LinkTable::save_removals_within(const std::string& path) {
    for (const auto& range : ranges_within(changes_, path)) {
        if (std::ranges::any_of(range, [](const auto& change) { return !change.second; })) return save();
    }
}

void LinkTable::save() {
    if (changes_.empty()) return;
    add_hidden_group(hierarchy_, reserved_name);
    Entries merged;
    hierarchy_.edit(reserved_name, [&](Document& document) {
        merged = with_changes(document);
        NoteEditor note(document);
        note.set_ids(merged.paths);
        note.finish();
    });
    changes_.clear();
    entries_ = std::move(merged);
}

void LinkTable::discard_changes() {
    if (!changes_.empty()) unload();
    changes_.clear();
}

void add_hidden_group(Hierarchy& hierarchy, const std::string& path) {
    Document hidden = group_document(hierarchy.format());
    write_note(hidden.attributes, {NoteKind::hidden_child});
    hierarchy.add(path, hidden);
}

}  // namespace h5zarr
