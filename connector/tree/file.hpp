#pragma once

#include <unordered_map>
#include <unordered_set>

#include "tree/failed_close.hpp"
#include "tree/tree.hpp"

namespace h5zarr {

struct Handle;

/// An open store. Every open of one store in a process shares it. HDF5 lets one thread at a time into a connector.
struct File {
    /// Collective.
    File(std::shared_ptr<Hierarchy> nodes, std::unique_ptr<Team> ranks, unsigned flags)
        : hierarchy(std::move(nodes)),
          team(std::move(ranks)),
          intent(flags),
          tree(*hierarchy, *team, unsaved, is_writable()) {}

    std::shared_ptr<Hierarchy> hierarchy;
    std::unique_ptr<Team> team;
    unsigned intent;
    Unsaved unsaved;
    Tree tree;

    std::string name;      ///< as the program gave it
    std::string location;  ///< the store's path or URL: the same, or what a pointer file holds
    std::string identity;  ///< of the folder, or the URL; empty once a new open must not share this one
    Options options;
    Hid fapl;
    bool is_atomic = false;
    unsigned long fileno = 0;  ///< the mirror's
    std::unordered_set<Handle*> handles;
    unsigned object_handles = 0;  ///< those that are not attributes
    bool is_closing = false;      ///< its last handle is being closed
    bool is_inherited = false;    ///< by a forked child, which may end without a flush

    bool has_loaded_root = false;
    std::unordered_map<std::string, std::weak_ptr<Node>> by_id;
    std::unordered_map<std::string, hdset_reg_ref_t> region_references;
    std::set<std::string> resolving;                    ///< the ids whose nodes are being loaded
    std::vector<std::shared_ptr<Node>> awaiting_links;  ///< loaded, but their other hard links not yet
    /// The group and name that the program last found free. It is not probed again if the program goes on to create
    /// it: of writers that each make the group for their members, none must fail for having come second.
    std::pair<const Node*, std::string> last_free;
    unsigned epoch = 0;  ///< rises when the store is opened again, so that other writers' changes show

    [[nodiscard]] bool is_writable() const { return (intent & H5F_ACC_RDWR) != 0; }
    void require_writable() const;
    [[nodiscard]] bool is_parallel() const { return team->size() > 1; }
    [[nodiscard]] int format() const { return hierarchy->format(); }

    /// The key of an array's document, for messages.
    [[nodiscard]] std::string array_key(const std::string& path) const {
        return join_key(path, format() == 3 ? "zarr.json" : ".zarray");
    }

    Node& add_node(NodeKind kind, haddr_t address);
    /// A dataset's array. Throws where it cannot be read.
    Array& array_of(Node& node);
    /// The same, for a change that the next flush must store.
    Array& array_to_change(Node& node);
    /// Edits a node's stored document. Throws Fault::not_found where another writer has deleted or replaced the node.
    void edit_document(const Node& node, const std::function<void(Document&)>& edit) const;
    /// Whether netCDF-C keeps lists of its own of what the store holds.
    bool is_nczarr();
    void mark_unsaved(Node& node) { unsaved.mark_metadata(node); }
    /// A node's id, for a reference to it or a use of it as a named type.
    std::string id_of(Node& node);

    /// After a close has failed, the store can only be flushed or closed again.
    void note_failed_close();
    /// Before such an attempt: drops what waits, if another writer has been at its keys meanwhile.
    void check_failed_close();
    [[nodiscard]] bool has_failed_to_close() const { return failed_close_.has_value(); }
    /// Drops what waits.
    void drop_changes(const std::string& cause);
    /// Makes every later flush and close fail.
    void note_loss(const std::string& cause);
    void require_no_loss() const;

private:
    void require_usable() const;

    std::optional<bool> is_nczarr_;
    std::optional<FailedClose> failed_close_;  ///< empty during another attempt
    std::string loss_;
};

}  // namespace h5zarr
