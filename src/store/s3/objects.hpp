// The requests that S3 has for many objects at once.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/s3/s3_service.hpp"

namespace h5zarr::remote {

/// All in a folder, writers' keys too. In a deep listing, the folders are the empty objects named "a/" that consoles
/// make; "" is the folder's own.
std::vector<Entry> list_objects(S3Service& s3, const std::string& folder, bool deep);

/// Whether an object of a deep listing is one of the store's own keys.
inline bool is_store_key(const Entry& object) { return !object.is_folder && !is_writer_path(object.name, false); }

/// Deletes up to 1,000 keys with one request. False where that cannot be: XML cannot hold every name, and a server
/// may have no batch delete, as Google's has not, or want another checksum.
bool delete_batch(S3Service& s3, std::span<const std::string> keys);

/// Copies the keys of these names from one folder to another, on the server.
void copy_objects(S3Service& s3, const std::string& from, const std::string& to, std::span<const std::string> names);

/// Deletes the folders among the objects of a deep listing.
void delete_folder_markers(S3Service& s3, const std::string& folder, std::span<const Entry> objects);

}  // namespace h5zarr::remote
