#pragma once

// Changes to the links of a store. Each is in the store when it returns, and none calls HDF5. In an MPI team every
// rank makes the same calls, and the leader alone touches the store.

#include "tree/file.hpp"

namespace h5zarr {

/// A link that is about to be added to a group, with its key and its place in the creation order.
Link new_link(File& file, Node& group, const std::string& name, bool has_utf8_name);

/// The fields of a note that describe a link, and the reverse for all but its name.
Json link_fields(const Link& link);
void read_link_fields(const Json& note, Link& link);

/// Stores a new node at a link, or as an unlinked object if there is none. `document` makes its document from the
/// link's fields. Throws Fault::exists if another writer was first.
void store_node(File& file, Node& node, const std::optional<Link>& link, const std::function<Document(Json)>& document);

/// Stores a soft or external link, or one more hard link.
void store_link(File& file, const Link& link);

/// Moves a link. `to` gives its new parent, name and order.
void move_link(File& file, Link& link, Link to);

/// Removes a link. What no other link leads to is deleted, once it is closed. The nodes below that are in the link
/// table must be loaded.
void remove_link(File& file, Link& link);

/// Deletes an unlinked object that is no longer open.
void release_unlinked(File& file, Node& node);

}  // namespace h5zarr
