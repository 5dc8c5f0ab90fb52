#pragma once

#include <memory>
#include <unordered_set>
#include <vector>

#include "tree/node.hpp"

namespace h5zarr {

/// A set of nodes that have something waiting for a flush. It keeps them alive.
class NodeSet {
public:
    void add(Node& node) { nodes_.insert(node.shared_from_this()); }
    void remove(Node& node) { nodes_.erase(node.shared_from_this()); }
    void clear() { nodes_.clear(); }
    [[nodiscard]] bool contains(Node& node) const { return nodes_.contains(node.shared_from_this()); }
    /// A copy, so that the set may change while it is gone through.
    [[nodiscard]] std::vector<std::shared_ptr<Node>> all() const { return {nodes_.begin(), nodes_.end()}; }

private:
    std::unordered_set<std::shared_ptr<Node>> nodes_;
};

/// What waits for a flush.
struct Unsaved {
    NodeSet metadata;  ///< attributes and notes
    NodeSet arrays;    ///< chunks and growth

    void mark_metadata(Node& node) {
        if (node.is_stored()) metadata.add(node);
    }
};

}  // namespace h5zarr
