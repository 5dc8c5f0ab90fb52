#include "format/erase.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.hpp"
#include "format/document.hpp"
#include "format/store_access.hpp"
#include "store/keys.hpp"

namespace h5zarr {
namespace {

constexpr std::array<std::string_view, 3> node_documents{v3_key, v2_array_key, v2_group_key};
/// The other metadata of a node. NCZarr's were keys of their own until netCDF 4.8.
constexpr std::array<std::string_view, 6> side_documents{v2_consolidated_key, v2_attributes_key, ".nczarr",
                                                         ".nczgroup",         ".nczarray",       ".nczattr"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
}

bool is_only(std::string_view text, std::string_view characters) {
    return text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_number(std::string_view text) {
    return !text.empty() && is_only(text, "0123456789") && (text[0] != '0' || text.size() == 1);
}

/// Our markers and leases, and what a killed write leaves: ours, NFS's, tensorstore's and zarr-python's.
bool is_temporary_key(std::string_view key) {
    const std::string_view name = last_name_view(key);
    const auto has_hex_before = [&](std::size_t end, std::size_t count) {
        return end >= count && is_only(name.substr(end - count, count), "0123456789abcdef");
    };
    return name.starts_with("_h5zarr_") || last_name_view(parent_view(key)).starts_with("_h5zarr_") ||
           name.starts_with(".h5zarr-tmp-") || (name.starts_with(".nfs") && has_hex_before(name.size(), 16)) ||
           name.ends_with(".__lock") || (name.ends_with(".partial") && has_hex_before(name.rfind('.'), 32));
}

/// How an array names its chunks. What its document does not tell is left open.
struct ChunkNames {
    std::optional<bool> prefixed;
    std::optional<std::size_t> rank;

    /// A symbolic link or a closed folder may stand for the first few indexes alone.
    [[nodiscard]] bool match(std::string_view key, bool may_be_folder) const {
        const bool has_prefix = key == "c" || key.starts_with("c/") || key.starts_with("c.");
        if (prefixed && has_prefix != *prefixed) return false;
        std::size_t count = 0;
        for (std::size_t start = has_prefix ? 2 : 0; start <= key.size(); ++count) {
            const std::size_t end = std::min(key.find_first_of("./", start), key.size());
            if (!is_number(key.substr(start, end - start))) return false;
            start = end + 1;
        }
        return !rank || count == *rank || (may_be_folder && count < *rank) || (*rank == 0 && key == "0");
    }
};

/// Null where a document is damaged.
Json json_unless_damaged(const FetchedKey& document) {
    try {
        return document.json();
    } catch (const Error& error) {
        if (document.error && error.fault() != Fault::damaged) throw;
        return nullptr;
    }
}

Authorship authorship_of(const FetchedKey& document, const Json& object) {
    if (is_zarr_document(object)) return Authorship::zarr;
    if (!object.empty()) return Authorship::foreign;
    if (object.is_object()) return document.key.ends_with(v2_group_key) ? Authorship::zarr : Authorship::unclear;
    if (!document.value) return Authorship::unclear;
    std::string text(text_of(document.value->bytes.view()));
    std::erase_if(text, [](char c) { return c == '\0' || c == ' ' || c == '\n'; });
    const bool is_cut_short = std::string_view(R"({"zarr_format")").starts_with(text) ||
                              (text.starts_with('{') && text.find(R"("zarr_format":)") != std::string::npos);
    return is_cut_short ? Authorship::zarr : Authorship::unclear;
}

/// Nothing for a group.
std::optional<ChunkNames> chunk_names_of(std::string_view name, const Json& document) {
    if (name == v2_group_key) return std::nullopt;
    const Json& shape = member(document, "shape");
    if (shape.is_array() && member(document, "node_type") != "group") {
        const Json& encoding = member(document, "chunk_key_encoding");
        const bool is_plain = document.contains("chunks") || encoding == "v2" || member(encoding, "name") == "v2";
        return ChunkNames{!is_plain && name != v2_array_key, shape.size()};
    }
    if (name == v2_array_key) return ChunkNames{false, std::nullopt};
    // A damaged v3 document may be a group's, in whose folder a file called `1` is no chunk.
    const bool is_group = is_zarr_document(document) && member(document, "node_type") != "array";
    return is_group ? std::nullopt : std::optional(ChunkNames{true, std::nullopt});
}

/// Tells Zarr's keys from strays. Every path in it is relative to the folder that is sorted.
class KeySorter {
public:
    KeySorter(ReadableStore& store, const std::string& folder, std::vector<Entry> entries)
        : entries_(std::move(entries)) {
        read_documents(store, folder);
        // Chunks that have lost their document are known by their names, but only in a folder that holds nothing else.
        std::vector<std::pair<const Entry*, std::string_view>> orphans;
        for (const Entry& entry : entries_) {
            if (belongs_to_zarr(entry)) continue;
            if (const auto array = former_array_of(entry.name)) {
                orphans.emplace_back(&entry, *array);
            } else {
                add_stray(entry.name);
            }
        }
        for (const auto& [entry, array] : orphans) {
            if (holds_stray(array)) add_stray(entry->name);
        }
    }

    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    [[nodiscard]] bool is_stray(std::string_view key) const { return strays_.contains(key); }
    [[nodiscard]] bool holds_stray(std::string_view folder) const { return stray_folders_.contains(folder); }
    [[nodiscard]] bool has_members() const { return nodes_.size() > nodes_.count(""); }
    [[nodiscard]] bool is_array(std::string_view folder) const {
        const auto node = nodes_.find(folder);
        return node != nodes_.end() && !node->second.empty();
    }

private:
    /// A link to a node's folder is a member, so documents are looked for behind links too.
    void read_documents(ReadableStore& store, const std::string& folder) {
        std::vector<std::string> keys;
        for (const Entry& entry : entries_) {
            const std::string_view name = last_name_view(entry.name);
            if (name == v2_attributes_key) with_attributes_.insert(parent_view(entry.name));
            if (is_among(node_documents, name) || name == former_array_key) {
                keys.push_back(entry.name);
            } else if (entry.is_link) {
                links_.insert(entry.name);
                for (const std::string_view document : node_documents)
                    keys.push_back(concat(entry.name, '/', document));
            }
        }
        constexpr std::size_t batch_size = 256;
        for (std::size_t first = 0; first < keys.size(); first += batch_size) {
            std::vector<std::string> batch;
            for (std::size_t i = first; i < std::min(keys.size(), first + batch_size); ++i) {
                batch.push_back(join_key(folder, keys[i]));
            }
            std::size_t next = first;
            for (const FetchedKey& document : fetch_all(store, std::move(batch))) add_document(keys[next++], document);
        }
    }

    void add_document(const std::string& key, const FetchedKey& document) {
        if (!document.value && (!document.error || links_.contains(parent_view(key)))) return;
        const Json object = json_unless_damaged(document);
        if (authorship_of(document, object) == Authorship::foreign) {
            foreign_documents_.insert(key);
            return;
        }
        std::vector<ChunkNames>& arrays = nodes_[std::string(parent_view(key))];
        if (const auto names = chunk_names_of(last_name_view(key), object)) arrays.push_back(*names);
    }

    [[nodiscard]] bool belongs_to_zarr(const Entry& entry) const {
        const std::string_view key = entry.name;
        if (is_among(node_documents, last_name_view(key))) return !foreign_documents_.contains(entry.name);
        if (is_among(side_documents, last_name_view(key)) || is_temporary_key(key) || nodes_.contains(key)) return true;
        const auto node = nearest_node(key);
        if (node == nodes_.end()) return false;
        const std::string_view within = key.substr(node->first.empty() ? 0 : node->first.size() + 1);
        return std::ranges::any_of(node->second, [&](const ChunkNames& names) {
            return names.match(within, entry.is_link || entry.is_folder);
        });
    }

    /// Each node's ways to name chunks: none for a group, and two where it has the documents of both formats.
    using NodeMap = std::map<std::string, std::vector<ChunkNames>, std::less<>>;

    [[nodiscard]] NodeMap::const_iterator nearest_node(std::string_view key) const {
        while (!key.empty()) {
            key = parent_view(key);
            if (const auto node = nodes_.find(key); node != nodes_.end()) return node;
        }
        return nodes_.end();
    }

    /// The folder with no document of which a key would be a chunk: by v3's prefix, or beside v2's attributes.
    [[nodiscard]] std::optional<std::string_view> former_array_of(std::string_view key) const {
        for (std::string_view folder = key; !folder.empty();) {
            folder = parent_view(folder);
            if (nodes_.contains(folder)) break;
            const std::string_view within = key.substr(folder.empty() ? 0 : folder.size() + 1);
            if (within != "c" && ChunkNames{!with_attributes_.contains(folder), {}}.match(within, false)) return folder;
        }
        return std::nullopt;
    }

    void add_stray(std::string_view key) {
        strays_.insert(key);
        while (!key.empty() && stray_folders_.insert(parent_view(key)).second) key = parent_view(key);
    }

    std::vector<Entry> entries_;  ///< the views below are of its names
    NodeMap nodes_;
    std::set<std::string> foreign_documents_;
    std::set<std::string_view> links_;
    std::set<std::string_view> with_attributes_;
    std::set<std::string_view> strays_;
    std::set<std::string_view> stray_folders_;
};

/// The outermost folder around a key that holds no stray, short of the sorted folder itself; "" where there is none.
std::string_view clean_folder_around(const KeySorter& sorter, std::string_view key) {
    for (std::size_t slash = key.find('/'); slash != std::string_view::npos; slash = key.find('/', slash + 1)) {
        if (!sorter.holds_stray(key.substr(0, slash))) return key.substr(0, slash);
    }
    return {};
}

/// Nothing on a host that cannot list.
std::optional<std::vector<Entry>> entries_if_listed(Store& store, const std::string& folder) {
    try {
        return store.list_for_erase(folder);
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        return std::nullopt;
    }
}

[[noreturn]] void fail_for_stray(const std::string& path, const std::string& stray) {
    fail(Fault::other, "cannot delete '/", path, "': its folder holds '", stray,
         "', which is not Zarr's. Move or delete that file first");
}

}  // namespace

bool is_zarr_document(const Json& object) {
    const Json& node_type = member(object, "node_type");
    return object.contains("zarr_format") || node_type == "group" || node_type == "array" ||
           (member(object, "shape").is_array() && (object.contains("chunks") || object.contains("chunk_grid")));
}

Authorship authorship_of(const FetchedKey& document) { return authorship_of(document, json_unless_damaged(document)); }

std::optional<ErasePlan> ErasePlan::of(Store& store, const std::string& folder) {
    std::optional<std::vector<Entry>> entries = entries_if_listed(store, folder);
    if (!entries) return std::nullopt;
    const KeySorter sorter(store, folder, std::move(*entries));
    ErasePlan plan;
    plan.is_array = sorter.is_array("");
    plan.has_members = sorter.has_members();
    std::set<std::string_view> folders;
    for (const Entry& entry : sorter.entries()) {
        const auto key = [&] { return join_key(folder, entry.name); };
        const std::string_view name = last_name_view(entry.name);
        const std::string_view node = parent_view(entry.name);
        if (sorter.is_stray(entry.name)) {
            if (!plan.stray) plan.stray = key();
        } else if (entry.is_protected) {
            fail(Fault::denied, "cannot delete '/", folder, "': '", key(), "' or its folder is write-protected");
        } else if (const std::string_view clean = clean_folder_around(sorter, entry.name); !clean.empty()) {
            folders.insert(clean);
        } else if (!is_among(node_documents, name) && !is_among(side_documents, name) && name != former_array_key) {
            plan.keys.push_back(key());
        } else if (node.empty()) {
            plan.own_documents.push_back(key());
        } else {
            const bool goes_first =
                name == v2_consolidated_key || (sorter.is_array(node) && is_among(node_documents, name));
            (goes_first ? plan.array_documents : plan.group_documents).push_back(key());
        }
    }
    for (const std::string_view clean : folders) plan.folders.push_back(join_key(folder, std::string(clean)));
    const auto order = [](const std::string& key) {
        return std::pair(-std::ranges::count(key, '/'), !is_among(node_documents, last_name_view(key)));
    };
    for (auto* documents : {&plan.group_documents, &plan.own_documents}) std::ranges::sort(*documents, {}, order);
    return plan;
}

void ErasePlan::erase_contents(Store& store) const {
    if (!array_documents.empty()) store.erase(array_documents);
    for (const std::string& folder : folders) store.erase_folder(folder);
    if (!keys.empty()) store.erase(keys);
    for (const std::string& key : group_documents) store.erase({&key, 1});
}

void erase_node(Store& store, const std::string& path) {
    const std::optional<ErasePlan> plan = ErasePlan::of(store, path);
    if (!plan || !plan->stray) return store.erase_folder(path);
    // Without its document, a folder with nodes below it would still be a group.
    // A store that promises to delete a group in one step cannot do so around a stray.
    const bool must_be_one_step = plan->has_members && StoreAccess::of(store).erases_folders_atomically;
    if (plan->own_documents.empty() || must_be_one_step) fail_for_stray(path, *plan->stray);
    if (plan->is_array) store.erase(plan->own_documents);
    try {
        plan->erase_contents(store);
    } catch (const Error& error) {
        if (plan->is_array) return;  // the array is deleted, and its chunks only take space
        fail(plan->has_members ? Fault::partial : error.fault(), error.what());
    }
    if (!plan->is_array) store.erase(plan->own_documents);
}

void check_erasable(Store& store, const std::string& path) {
    const std::optional<ErasePlan> plan = ErasePlan::of(store, path);
    if (plan && plan->stray) fail_for_stray(path, *plan->stray);
}

}  // namespace h5zarr
