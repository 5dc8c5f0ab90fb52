#pragma once

// The `_hdf5` attribute, and the spelling of names. docs/format.md specifies both.

#include <optional>
#include <string>

#include "base/json.hpp"
#include "format/document.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// The name of a node's note, and of a group's hidden child.
inline constexpr const char* reserved_name = "_hdf5";

/// A node's note; null where it has none that parses. Throws on a later format version than ours.
Json read_note(const Json& attributes);
/// The note of a node that is being loaded. Only a remote store may need the hint of its members' names: elsewhere that
/// is left empty, so that the cost of passing through a group does not grow with it.
Json read_note_to_load(const Json& attributes, const Store& store);
/// Stores a note, with the format version.
void write_note(Json& attributes, Json note);

/// Any bytes as JSON: a string if they are UTF-8, else {"base64": ...}.
Json text_to_json(std::string_view bytes);
std::string text_from_json(const Json& value);

/// The name in the store for a link's name.
std::string member_key(const std::string& name, int format);
/// The name in Zarr's attributes for an HDF5 attribute's name.
std::string attribute_key(const std::string& name);
/// A name with every byte but letters, digits and underscores escaped.
std::string escape_name(const std::string& name);
/// The name that an escaped key spells. Any other key is its own name.
std::string name_of_key(const std::string& key);
/// Whether a key was cut to fit, so that the name is in the node's note alone.
bool is_cut_key(const std::string& key);
/// Whether another writer could have stored a member under this very name.
bool is_possible_key(const std::string& name);

/// Keys of the groups at the root that hold objects to which no link leads.
std::string unlinked_key(const std::string& id);
bool is_unlinked_key(const std::string& key);

/// 16 random hexadecimal digits.
std::string random_id();

}  // namespace h5zarr
