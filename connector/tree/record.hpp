#pragma once

// Between links and the notes that describe them.

#include "tree/node.hpp"

namespace h5zarr {

LinkFields link_fields(const Link& link);

/// The record of a link that is no node's home: an empty group, which lies in its group's hidden child. A hard link's
/// names its `writer`, whose lease shows that the link table is about to list it.
Document record_document(const Link& link, int format, const std::string& writer);
std::string record_path(const Link& link);

}  // namespace h5zarr
