#pragma once

// How links are spelled in notes. docs/format.md specifies the fields.

#include "tree/node.hpp"

namespace h5zarr {

/// The fields of a note that describe a link, and the reverse for all but its name.
Json link_fields(const Link& link);
void read_link_fields(const Json& note, Link& link);

/// The record of a link that is no node's home: an empty group, which lies in its group's hidden child. A hard link's
/// names its `writer`, whose lease shows that the link table is about to list it.
Document record_document(const Link& link, int format, const std::string& writer);
std::string record_path(const Link& link);

}  // namespace h5zarr
