// Deleting Zarr's keys, and no other file. Users keep their own files in a store's folders, so a delete first sorts all
// that it would remove. Zarr's are documents, the chunks that an array's document describes, and tools' temporary
// names. Anything else is a *stray*, and stays where it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/fetch.hpp"

namespace h5zarr {

/// Who wrote a file that has the name of a node's document.
enum class Authorship : std::uint8_t {
    zarr,     ///< also where it is blank or cut short, as a power loss leaves it
    unclear,  ///< it is no JSON object, or an empty one
    foreign,  ///< it is some other program's JSON
};

/// Whether a JSON object is meant as a node's document, however faulty.
bool is_zarr_document(const Json& object);
/// For a key that exists.
Authorship authorship_of(const FetchedKey& document);

/// A copy of a root array's document. It tells which keys are chunks while a truncation has yet to delete them.
inline constexpr const char* former_array_key = "_h5zarr_former_array";

/// Zarr's keys in a folder, in the order in which they can be deleted: an array's document before its chunks, and a
/// group's after its members.
struct ErasePlan {
    /// Changes nothing. Throws where one of those keys is write-protected. Nothing on a host that cannot list.
    static std::optional<ErasePlan> of(Store& store, const std::string& folder);

    /// Deletes all but `own_documents`.
    void erase_contents(Store& store) const;

    std::vector<std::string> array_documents;
    std::vector<std::string> folders;  ///< with no stray in them
    std::vector<std::string> keys;
    std::vector<std::string> group_documents;  ///< the deepest first
    std::vector<std::string> own_documents;    ///< the folder's own
    std::optional<std::string> stray;          ///< the key of one stray, if there is any
    bool is_array = false;
    bool has_members = false;
};

/// Deletes a node as Store::erase_folder does, but leaves its strays. Throws, with nothing changed, where the node is
/// write-protected, or where a stray keeps a local group from going in one step.
void erase_node(Store& store, const std::string& path);

/// Throws where a node is write-protected or holds a stray. For a delete that begins by moving the node away.
void check_erasable(Store& store, const std::string& path);

}  // namespace h5zarr
