#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "format/hierarchy.hpp"

namespace h5zarr {

/// The ids of the nodes that have a second hard link or a reference to them, each with the paths of all its hard
/// links. It is kept in the root's hidden child, and read on first use.
///
/// Changes wait for `save`, which replays them on the stored table, so that other writers' changes stay. The table
/// may name a path where nothing is, never miss one: a move adds its new paths and saves before it renames.
class LinkTable {
public:
    explicit LinkTable(Hierarchy& hierarchy) : hierarchy_(hierarchy) {}

    /// Writers that met at one node may each have given it an id.
    std::vector<std::string> ids_at(const std::string& path);
    /// Nothing for an id that the table never had; no paths for one whose node was deleted.
    std::optional<std::vector<std::string>> paths_of(const std::string& id);
    /// The ids at or below a path.
    std::vector<std::string> ids_within(const std::string& path);

    /// The id of the node at a path, which gets one if it has none.
    std::string id_for(const std::string& path);
    /// Records `to` as one more link to the node at `from`.
    void add_link(const std::string& from, const std::string& to);
    /// Records the paths at and below `from` again below `to`. False if there were none.
    bool copy_within(const std::string& from, const std::string& to);
    void remove_within(const std::string& path);
    /// Makes sure, in the store too, that nothing about to be put at a path is taken for an earlier node.
    void clear_for_reuse(const std::string& path);

    /// Reads some nodes. If the table is yet to be read, it comes in the same round trip.
    std::vector<Lookup> read_with(std::vector<std::string> paths);

    void save();
    /// Reads the table again on next use. Changes that wait are kept.
    void reload() { entries_.reset(); }
    void discard_changes();

private:
    struct Entries {
        std::map<std::string, std::set<std::string>> paths;  ///< by id
        std::set<std::pair<std::string, std::string>> ids;   ///< path, id

        void add(const std::string& id, const std::string& path);
        [[nodiscard]] std::vector<std::pair<std::string, std::string>> at(const std::string& path) const;
        [[nodiscard]] std::vector<std::pair<std::string, std::string>> within(const std::string& path) const;
    };
    using Change = std::function<void(Entries&)>;

    Entries& entries();
    [[nodiscard]] Entries with_changes(const Json& note) const;
    void change(Change edit);

    Hierarchy& hierarchy_;
    std::optional<Entries> entries_;
    std::vector<Change> changes_;
    std::set<std::string> freed_;  ///< paths whose removal is not saved yet
};

/// Makes a Zarr group that HDF5 programs do not see, unless it is there.
void add_hidden_group(Hierarchy& hierarchy, const std::string& path);

}  // namespace h5zarr
