#pragma once

#include <unordered_map>
#include <unordered_set>

#include "hdf5/team.hpp"
#include "tree/link_table.hpp"
#include "tree/node.hpp"

namespace h5zarr {

struct Handle;

/// An open store. Every open of one store in a process shares it. HDF5 lets one thread at a time into a connector.
struct File {
    File(std::shared_ptr<Hierarchy> nodes, std::unique_ptr<Team> ranks)
        : hierarchy(std::move(nodes)), team(std::move(ranks)), table(*hierarchy) {}

    std::shared_ptr<Hierarchy> hierarchy;
    std::unique_ptr<Team> team;
    LinkTable table;

    std::string name;      ///< as the program gave it
    std::string location;  ///< the store's path or URL: the same, or what a pointer file holds
    std::string identity;  ///< the real path, or the URL; empty once a new open must not share this one
    Options options;
    unsigned intent = H5F_ACC_RDONLY;
    Hid fapl;
    bool is_atomic = false;
    unsigned long fileno = 0;  ///< the mirror's
    std::unordered_set<Handle*> handles;
    unsigned object_handles = 0;  ///< those that are not attributes
    bool is_closing = false;      ///< nothing counts as open any more

    Node* root = nullptr;
    bool has_loaded_root = false;
    std::unordered_map<haddr_t, std::shared_ptr<Node>> by_address;
    std::unordered_map<std::string, std::weak_ptr<Node>> by_id;
    std::unordered_map<std::string, hdset_reg_ref_t> region_references;
    std::set<std::string> resolving;                    ///< the ids whose nodes are being loaded
    std::vector<std::shared_ptr<Node>> awaiting_links;  ///< loaded, but their other hard links not yet
    /// The group and name that the program last found free. It is not probed again if the program goes on to create
    /// it: of writers that each make the group for their members, none must fail for having come second.
    std::pair<const Node*, std::string> last_free;
    std::set<Node*> unlinked;  ///< stored until they are closed
    /// The group that holds them. It is this open's own, so that it can be removed without a race with other writers.
    std::string unlinked_group;
    bool has_unlinked_group = false;
    bool keeps_unlinked_types = false;
    std::uint64_t serial = 0;
    std::uint64_t unlinked_count = 0;
    unsigned epoch = 0;  ///< rises when the store is opened again, so that other writers' changes show

    std::unordered_set<std::shared_ptr<Node>> unsaved;  ///< with metadata that waits for a flush
    std::unordered_set<std::shared_ptr<Node>> written;  ///< with chunks or a shape that do

    [[nodiscard]] bool is_writable() const { return (intent & H5F_ACC_RDWR) != 0; }
    void require_writable() const;
    [[nodiscard]] bool is_parallel() const { return team->size() > 1; }
    [[nodiscard]] int format() const { return hierarchy->format(); }

    /// The key of an array's document, for messages.
    [[nodiscard]] std::string array_key(const std::string& path) const {
        return join_key(path, format() == 3 ? "zarr.json" : ".zarray");
    }

    /// Throws for an object that was deleted.
    [[nodiscard]] Node& node_at(haddr_t address) const;
    Node& add_node(NodeKind kind, haddr_t address);
    /// Enters a link in its parent, and in its target.
    Link& attach(Link link);
    /// Drops a node, and the nodes below it, from memory.
    void forget(Node& node);

    /// A dataset's array. Throws where it cannot be read.
    Array& array_of(Node& node);
    /// The same, for a change that the next flush must store.
    Array& array_to_change(Node& node);
    /// Writes a draft's elements, once its document has been stored.
    void finish_draft(Node& node);
    /// Makes a group's hidden child, unless it is known to be there.
    void need_hidden_child(Node& group) const;
    void mark_unsaved(Node& node);
    /// A node's id, for a reference to it or a use of it as a named type.
    std::string id_of(Node& node);
    /// A place for an object that no link leads to.
    std::string new_unlinked_path();
    void need_unlinked_group();
    /// Removes that group if it holds nothing.
    void prune_unlinked_group();
};

}  // namespace h5zarr
