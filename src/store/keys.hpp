#pragma once

#include <array>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace h5zarr {

/// The names of the keys that make a folder a node.
inline constexpr std::array<const char*, 4> node_declaring_names = {".zmetadata", "zarr.json", ".zarray", ".zgroup"};

/// Whether a key's last name is one of those.
bool declares_node(std::string_view name);

/// Whether a key stays inside its store: no name in it is empty, "." or "..", or holds a NUL.
bool is_valid_key(std::string_view key);
void check_key(const std::string& key);
/// The same, but "" is the root.
void check_folder(const std::string& folder);
/// Checks both folders, and that neither is the root or inside the other.
void check_move(const std::string& from, const std::string& to);

/// What comes before the last slash; "" where there is none.
std::string_view parent_view(std::string_view key);
inline std::string parent_of(std::string_view key) { return std::string(parent_view(key)); }
/// What comes after the last slash.
inline std::string_view last_name_view(std::string_view key) { return key.substr(key.rfind('/') + 1); }
inline std::string last_name_of(std::string_view key) { return std::string(last_name_view(key)); }
/// What the keys in a folder start with.
inline std::string as_prefix(const std::string& folder) { return folder.empty() ? folder : folder + '/'; }

/// The part of a value of `size` bytes that a request asks for. Throws where that passes the request's limit.
Range resolve_range(const Get& request, std::uint64_t size);
[[noreturn]] void fail_oversized(const std::string& key, std::uint64_t size_limit);
/// Throws unless a part lies within a value of `size` bytes.
void check_within(const std::string& key, const Scatter& part, std::uint64_t size);

}  // namespace h5zarr
