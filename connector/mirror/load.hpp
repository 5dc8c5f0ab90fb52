#pragma once

// Fills the mirror from the store, just before a call needs a node.

#include "mirror/mirror.hpp"

namespace h5zarr {

/// Groups may nest this deep.
inline constexpr std::size_t max_depth = 256;

/// A group's link of that name; null if it has none. This probes the name, not its siblings.
Link* find_link(Mirror& mirror, Node& group, const std::string& name);

/// Loads all links of a group, in their creation order. Throws Fault::cannot_list where nothing tells them.
void complete_group(Mirror& mirror, Node& group);
/// The same for every group that hard links lead to from here. Returns the nodes that they lead to.
std::vector<Node*> complete_subtree(Mirror& mirror, Node& top);

/// The node with an id in the link table; null if it is gone.
Node* find_by_id(Mirror& mirror, const std::string& id);
/// The same for the `named_type` of a dataset or attribute, which is empty if it has none.
Node* find_named_type(Mirror& mirror, const std::string& id);

/// Loads the nodes at and below a home that the link table lists now, with all their links: those decide what removing
/// the home deletes.
void load_links_within(Mirror& mirror, const Link& home);

/// Loads the further hard links of the nodes that were loaded last. Each call here that loads a node ends with it. The
/// root's links are awaited until then, or until its count of them is asked for.
void load_awaited_links(Mirror& mirror);

}  // namespace h5zarr
