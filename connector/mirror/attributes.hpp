#pragma once

// A node's attributes enter the mirror together, at their first use, and the changed ones are read back from it at a
// flush. Loading them late keeps a reference in one from pulling in the whole store.

#include "mapping/attribute.hpp"
#include "mapping/value.hpp"
#include "mirror/mirror.hpp"

namespace h5zarr {

void load_attributes(Mirror& mirror, Node& node);
void unload_attributes(Mirror& mirror, Node& node);

/// Creates an attribute in the mirror. Throws, creating nothing, where its value does not fit its type.
void add_attribute(Mirror& mirror, Node& node, hid_t object, const Attribute& attribute, ReferenceCodec& references);

/// An attribute as the mirror has it; nothing if there is none.
std::optional<Attribute> read_attribute(Mirror& mirror, const Node& node, const std::string& name);

AttributeOwner attribute_owner(const File& file, const Node& node);

/// Notes that the program has created, written or deleted an attribute.
void mark_attribute_changed(File& file, Node& node, const std::string& name);

/// The id of a committed type in this store; empty for any other type.
std::string named_type_id(File& file, hid_t type);

}  // namespace h5zarr
