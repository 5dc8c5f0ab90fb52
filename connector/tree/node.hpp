#pragma once

// The part of a store that has been loaded: what the mirror holds, and where each piece of it is stored.

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "array/array.hpp"
#include "mapping/dataset.hpp"

namespace h5zarr {

struct Node;

struct Link {
    Node* parent = nullptr;
    std::string name;
    std::string key;  ///< the name in the store
    H5L_type_t type = H5L_TYPE_HARD;
    Node* target = nullptr;  ///< of a hard link
    std::string value{};     ///< of any other, as H5Lget_val gives it
    std::optional<std::int64_t> order{};
    bool has_utf8_name = false;
    std::uint64_t serial = 0;  ///< rises in the order in which links entered the mirror

    /// Whether its target is stored here.
    [[nodiscard]] bool is_home() const;
    /// The file and the path that an external link names; nothing for any other link, or one that is malformed.
    [[nodiscard]] std::optional<std::pair<std::string, std::string>> external_target() const;
};

/// Elements as the engine holds them: bytes if their type has a fixed size, else one string each.
struct StoredElements {
    Buffer bytes;
    std::vector<std::string> values;
};

/// A dataset that was made with no name, and is not stored yet. h5py's `group[name] = values` makes one, fills it and
/// then links it. Kept in memory until then, it is stored once, at its name.
struct DatasetDraft {
    Document document;
};

struct Dataset : DatasetMapping {
    explicit Dataset(DatasetMapping mapping) : DatasetMapping(std::move(mapping)) {}

    std::unique_ptr<Array> array;  ///< made on first use
    ArrayOrigin origin;
    /// All of a draft's elements, until its array has taken them.
    std::optional<StoredElements> draft_elements;
    bool has_foreign_names = false;                  ///< another tool named its dimensions
    std::optional<std::vector<StoredChunk>> chunks;  ///< the last listing, until the next change
};

enum class NodeKind : std::uint8_t { group, dataset, type };

/// An object in the mirror. Of its hard links, the one at whose path it is stored is its home. A loaded node has all
/// its hard links loaded.
struct Node : std::enable_shared_from_this<Node> {
    NodeKind kind = NodeKind::group;
    haddr_t address = HADDR_UNDEF;
    Link* home = nullptr;
    std::string own_path;  ///< where a node with no home is stored: the root, or an unlinked object
    std::vector<Link*> links_in;
    unsigned open_handles = 0;   ///< as in HDF5, an open attribute does not keep it alive
    unsigned epoch = 0;          ///< behind the file's, it must be read again before use
    bool is_synthetic = false;   ///< shown, but not stored: a dimension-only scale, or the group over a root array
    std::exception_ptr failure;  ///< why its data cannot be read
    bool opens = true;           ///< false where even its document cannot

    Json note;
    Json note_changes;       ///< fields to set at the next save; a null one is removed
    Json stored_attributes;  ///< until they are loaded
    bool has_loaded_attributes = false;
    std::vector<std::string> attribute_names;  ///< in the order of their creation
    std::set<std::string> changed_attributes;
    bool shows_implied_labels = false;
    bool has_changed_dimensions = false;  ///< its dimension names must be worked out again
    bool has_unsaved_names = false;

    std::map<std::string, Link> links;
    bool is_complete = false;       ///< every link is loaded
    std::uint64_t last_serial = 0;  ///< of the newest link
    std::uint64_t ordered_at = 0;   ///< the links up to this serial are in their creation order
    std::optional<bool> has_hidden_child;
    std::map<std::string, bool> member_changes;  ///< keys added or removed since the last save
    std::set<std::string> implied_scales;

    std::unique_ptr<Dataset> dataset;
    std::unique_ptr<DatasetDraft> draft;

    /// Named types and datasets in external raw files are stored where Zarr readers do not take them for data.
    [[nodiscard]] bool is_hidden() const {
        return kind == NodeKind::type || (dataset && !dataset->creation.external.empty());
    }
    /// Whether a stored document is still this node's, and not that of one which replaced it.
    [[nodiscard]] bool is_stored_as(const Document& document) const;
    [[nodiscard]] bool is_within(const Node& ancestor) const;
    /// Whether a hard link leads from the root to its home.
    [[nodiscard]] bool is_reachable() const;
    [[nodiscard]] bool has_attribute(const std::string& name) const;
};

/// Where a node is stored, and where a node or record at a link would be.
std::string stored_path(const Node& node);
std::string stored_path(const Link& link, bool hidden);
/// Where a link's node, or else the link's own record, is stored, relative to its group.
std::string relative_key(const Link& link, bool hidden);
/// A link's path, whether it is stored in the open or in the hidden child. The link table uses these.
std::string link_path(const Link& link);
std::string link_path(const Node& node);
/// An HDF5 path from the root; empty for an unlinked object.
std::string hdf5_path(const Node& node);

/// Visits a node, then the loaded nodes that are stored below it.
void for_each_within(Node& node, const std::function<void(Node&)>& visit);
bool any_within(Node& node, const std::function<bool(Node&)>& test);

}  // namespace h5zarr
