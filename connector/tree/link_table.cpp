#include "tree/link_table.hpp"

#include "base/error.hpp"
#include "mapping/note.hpp"

namespace h5zarr {

void LinkTable::Entries::add(const std::string& id, const std::string& path) {
    paths[id].insert(path);
    ids.emplace(path, id);
}

std::vector<std::pair<std::string, std::string>> LinkTable::Entries::at(const std::string& path) const {
    return {ids.lower_bound({path, ""}), ids.lower_bound({path + '\0', ""})};
}

std::vector<std::pair<std::string, std::string>> LinkTable::Entries::within(const std::string& path) const {
    auto found = at(path);
    found.insert(found.end(), ids.lower_bound({path + '/', ""}), ids.lower_bound({path + char{'/' + 1}, ""}));
    return found;
}

LinkTable::Entries LinkTable::with_changes(const Json& note) const {
    Entries table;
    for (const auto& [id, paths] : member(note, "ids").items()) {
        table.paths.try_emplace(id);
        for (const Json& path : paths) {
            if (!path.is_string()) fail(Fault::damaged, "_hdf5: the path of id ", id, " is not text");
            table.add(id, path.get<std::string>());
        }
    }
    for (const Change& edit : changes_) edit(table);
    return table;
}

LinkTable::Entries& LinkTable::entries() {
    if (!entries_) {
        const auto hidden = hierarchy_.root().is_array ? std::nullopt : hierarchy_.read(reserved_name);
        entries_ = with_changes(hidden ? read_note(hidden->attributes) : Json());
    }
    return *entries_;
}

std::vector<Lookup> LinkTable::read_with(std::vector<std::string> paths) {
    if (entries_ || !hierarchy_.store().is_remote()) return hierarchy_.read_all(paths);
    paths.emplace_back(reserved_name);
    std::vector<Lookup> lookups = hierarchy_.read_all(paths);
    const Lookup& hidden = lookups.back();
    if (!hidden.error) entries_ = with_changes(hidden.document ? read_note(hidden.document->attributes) : Json());
    lookups.pop_back();
    return lookups;
}

void LinkTable::change(Change edit) {
    edit(entries());
    changes_.push_back(std::move(edit));
}

std::vector<std::string> LinkTable::ids_at(const std::string& path) {
    std::vector<std::string> ids;
    for (auto& entry : entries().at(path)) ids.push_back(std::move(entry.second));
    return ids;
}

std::vector<std::string> LinkTable::ids_within(const std::string& path) {
    std::vector<std::string> ids;
    for (auto& entry : entries().within(path)) ids.push_back(std::move(entry.second));
    return ids;
}

std::optional<std::vector<std::string>> LinkTable::paths_of(const std::string& id) {
    const auto found = entries().paths.find(id);
    if (found == entries().paths.end()) return std::nullopt;
    return std::vector<std::string>(found->second.begin(), found->second.end());
}

std::string LinkTable::id_for(const std::string& path) {
    if (const auto ids = ids_at(path); !ids.empty()) return ids.front();
    if (hierarchy_.root().is_array) fail(Fault::unsupported, "a store whose root is an array cannot hold references");
    std::string id = random_id();
    change([id, path](Entries& table) { table.add(id, path); });
    return id;
}

void LinkTable::add_link(const std::string& from, const std::string& to) {
    id_for(from);
    change([from, to](Entries& table) {
        for (const auto& [path, id] : table.at(from)) table.add(id, to);
    });
}

bool LinkTable::copy_within(const std::string& from, const std::string& to) {
    if (entries().within(from).empty()) return false;
    change([from, to](Entries& table) {
        for (const auto& [path, id] : table.within(from)) table.add(id, to + path.substr(from.size()));
    });
    return true;
}

void LinkTable::remove_within(const std::string& path) {
    if (entries().within(path).empty()) return;
    freed_.insert(path);
    change([path](Entries& table) {
        for (const auto& entry : table.within(path)) {
            table.paths[entry.second].erase(entry.first);
            table.ids.erase(entry);
        }
    });
}

void LinkTable::clear_for_reuse(const std::string& path) {
    remove_within(path);
    if (freed_.contains(path)) save();
}

void LinkTable::save() {
    if (changes_.empty()) return;
    add_hidden_group(hierarchy_, reserved_name);
    Entries merged;
    hierarchy_.edit(reserved_name, [&](Document& document) {
        Json note = read_note(document.attributes);
        merged = with_changes(note);
        note["ids"] = merged.paths;
        write_note(document.attributes, std::move(note));
    });
    discard_changes();
    entries_ = std::move(merged);
}

void LinkTable::discard_changes() {
    if (!changes_.empty()) reload();
    changes_.clear();
    freed_.clear();
}

void add_hidden_group(Hierarchy& hierarchy, const std::string& path) {
    Document hidden = group_document(hierarchy.format());
    write_note(hidden.attributes, {{"kind", "hidden"}});
    hierarchy.add(path, hidden);
}

}  // namespace h5zarr
