#include "format/nodes.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "base/error.hpp"
#include "format/fetch.hpp"
#include "format/versions.hpp"

namespace h5zarr {
namespace {

bool is_node_key(std::string_view key) {
    const std::string_view name = key.substr(key.rfind('/') + 1);
    return name == v3_key || name == v2_array_key || name == v2_group_key;
}

/// Whether some key encoding gives this key to a chunk of some rank.
bool looks_like_chunk(std::string_view key) {
    const auto rank = static_cast<std::size_t>(std::ranges::count_if(key, [](char c) { return c == '.' || c == '/'; }));
    const KeyEncoding encoding{key.starts_with('c'), key.find('.') == std::string_view::npos ? '/' : '.'};
    return encoding.parse(key, encoding.prefixed ? rank : rank + 1).has_value();
}

[[noreturn]] void fail_as_gone(const std::string& path) {
    fail(Fault::not_found, "the node '/", path, "' is no longer in the store");
}

std::optional<Document> v3_document_if_any(const std::string& key, Json stored) {
    return stored.is_null() ? std::nullopt : std::optional(v3_document(key, std::move(stored)));
}

/// `fetch` gives the JSON of the array's, the group's or the attributes' key: 0, 1 or 2.
template <class Fetch>
std::optional<Document> v2_document_if_any(const std::string& path, const Fetch& fetch) {
    Json metadata = fetch(0);
    const bool is_array = !metadata.is_null();
    if (!is_array) metadata = fetch(1);
    if (metadata.is_null()) return std::nullopt;
    return v2_document(join_key(path, is_array ? v2_array_key : v2_group_key), is_array, std::move(metadata), fetch(2));
}

constexpr std::array v2_node_keys{v2_array_key, v2_group_key, v2_attributes_key};

}  // namespace

const char* document_key(const Document& document) {
    if (document.format == 3) return v3_key;
    return document.is_array ? v2_array_key : v2_group_key;
}

bool is_within(const std::string& path, const std::string& group) {
    return group.empty() || path == group || (path.starts_with(group) && path[group.size()] == '/');
}

Lookup try_lookup(const std::function<std::optional<Document>()>& read) {
    try {
        return {read(), nullptr};
    } catch (const Error&) {
        return {std::nullopt, std::current_exception()};
    }
}

std::optional<Document> Nodes::read(const std::string& path) const { return read_all({&path, 1}).front().take(); }

std::optional<Document> Nodes::read_local(const std::string& path, Version& version) const {
    if (format_ == 2) {
        return v2_document_if_any(path, [&](std::size_t which) {
            const FetchedKey fetched = fetch_one(store_, join_key(path, v2_node_keys.at(which)));
            if (fetched.value && version.empty()) version = fetched.value->version;
            return fetched.json();
        });
    }
    const std::string key = join_key(path, v3_key);
    return v3_document_if_any(key, fetch_v3_head(store_, key, &version));
}

std::vector<Lookup> Nodes::read_all(std::span<const std::string> paths) const {
    std::vector<Lookup> lookups;
    lookups.reserve(paths.size());
    if (!store_.is_remote()) {
        for (const std::string& path : paths) {
            Version version;
            lookups.push_back(try_lookup([&] { return read_local(path, version); }));
            lookups.back().version = std::move(version);
        }
        return lookups;
    }
    std::vector<std::string> keys;
    for (const std::string& path : paths) {
        if (format_ == 3) keys.push_back(join_key(path, v3_key));
        for (const char* name : std::span(v2_node_keys).first(format_ == 3 ? 0 : 3))
            keys.push_back(join_key(path, name));
    }
    const std::vector<FetchedKey> fetched = fetch_all(store_, std::move(keys));
    for (std::size_t i = 0; i < paths.size(); ++i) {
        lookups.push_back(try_lookup([&] {
            if (format_ == 3) return v3_document_if_any(fetched[i].key, fetched[i].json());
            return v2_document_if_any(paths[i], [&](std::size_t which) { return fetched[3 * i + which].json(); });
        }));
    }
    return lookups;
}

std::vector<std::string> Nodes::members(const std::string& path) const {
    std::vector<std::string> names;
    for (Entry& entry : store_.list(path)) {
        if (entry.is_folder) names.push_back(std::move(entry.name));
    }
    std::ranges::sort(names);
    return names;
}

// Depth first, since a writer that leaves out its groups' documents has an array at the end of each branch. The search
// is bounded, as a folder of other files may be vast.
bool Nodes::holds_nodes(const std::string& path) const {
    constexpr int most_folders = 256;
    const auto is_document = [&](const Entry& entry) {
        return !entry.is_folder && is_node_key(entry.name) && (entry.name == v3_key) == (format_ == 3);
    };
    std::vector<std::string> folders{path};
    try {
        for (int count = 0; count < most_folders && !folders.empty(); ++count) {
            const std::string folder = std::move(folders.back());
            folders.pop_back();
            const std::vector<Entry> entries = store_.list(folder);
            if (count > 0 && std::ranges::any_of(entries, is_document)) return true;
            for (const Entry& entry : entries) {
                if (entry.is_folder) folders.push_back(join_key(folder, entry.name));
            }
        }
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
    }
    return false;
}

std::set<std::string> Nodes::paths_within(const std::string& path) const {
    std::set<std::string> paths;
    for (const Entry& entry : store_.list_deep(path)) {
        if (is_node_key(entry.name)) paths.insert(parent_of(entry.name));
    }
    return paths;
}

bool Nodes::is_being_moved(const std::string& path) const {
    return store_.is_remote() && store_.lease_holders(join_key(path, moving_lease)).live;
}

bool Nodes::exists(const std::string& path) const {
    if (format_ == 3) return fetch_one(store_, join_key(path, v3_key)).exists();
    return std::ranges::any_of(fetch_all(store_, {join_key(path, v2_array_key), join_key(path, v2_group_key)}),
                               &FetchedKey::exists);
}

/// A v2 node is two keys. Its attributes go first, and whoever stores them may add the node. Attributes that are
/// there already are either a rival's, whose node follows at once, or were left by a killed writer.
bool Nodes::claim_v2(const std::string& path, const Json& attributes) const {
    using std::chrono::milliseconds;
    const std::string key = join_key(path, v2_attributes_key);
    const Buffer ours = stored_bytes(attributes);
    if (exists(path)) return false;
    if (store_.put_new(key, ours.view())) return true;
    const milliseconds patience(store_.is_remote() ? 1000 : 200);
    for (milliseconds pause(1); pause < patience; pause *= 2) {
        std::this_thread::sleep_for(pause);
        if (exists(path)) return false;
    }
    store_.put(key, ours.view());
    return true;
}

/// False if there is a node. Chunks are listed before the node is looked for, so those of an array that another
/// writer adds meanwhile are never taken for leftovers.
bool Nodes::clear_leftover_chunks(const std::string& path) const {
    std::vector<Entry> entries;
    try {
        entries = store_.list(path);
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
    }
    if (std::ranges::all_of(entries, [](const Entry& entry) { return entry.name == v2_attributes_key; })) return true;
    if (exists(path)) return false;
    entries = store_.list_deep(path);
    if (is_being_moved(path)) return false;
    if (exists(path)) return false;
    std::vector<std::string> chunks;
    std::string stray;
    for (const Entry& entry : entries) {
        if (is_node_key(entry.name)) {
            fail(Fault::exists, "cannot put a node at '/", path, "': its folder holds ", entry.name);
        }
        if (looks_like_chunk(entry.name) && entry.name.starts_with('c') == (format_ == 3)) {
            chunks.push_back(join_key(path, entry.name));
        } else if (entry.name != v2_attributes_key && !entry.name.starts_with("_h5zarr_")) {
            stray = entry.name;
        }
    }
    // Beside other files, one called `1` may as well be a person's as a v2 array's.
    if (format_ == 2 && !chunks.empty() && !stray.empty()) {
        fail(Fault::exists, "cannot put a node at '/", path, "': its folder holds ", stray, " and ", chunks.front());
    }
    store_.erase(chunks);
    return true;
}

void Nodes::clear_litter(const std::string& path) const {
    // The keys are listed first, as above.
    std::vector<std::string> chunks;
    for (const Entry& entry : store_.list_deep(path)) {
        if (is_node_key(entry.name)) return;
        std::string_view rest = entry.name;
        while (!looks_like_chunk(rest) && rest.find('/') != std::string_view::npos)
            rest.remove_prefix(rest.find('/') + 1);
        if (!looks_like_chunk(rest) && rest != v2_attributes_key && last_name_of(rest) != v2_consolidated_key) return;
        chunks.push_back(join_key(path, entry.name));
    }
    if (!chunks.empty() && !exists(path) && !is_being_moved(path)) store_.erase(chunks);
}

bool Nodes::vacate(const std::string& path) const {
    if (!clear_leftover_chunks(path) || exists(path)) return false;
    if (format_ == 2) store_.erase(std::array{join_key(path, v2_attributes_key)});
    return true;
}

bool Nodes::add(const std::string& path, const Document& document) const {
    const Buffer bytes = stored_bytes(format_ == 3 ? v3_stored(document) : document.metadata);
    if (document.is_array && !clear_leftover_chunks(path)) return false;
    if (format_ == 2 && !claim_v2(path, document.attributes)) return false;
    return store_.put_new(join_key(path, document_key(document)), bytes.view()).has_value();
}

void Nodes::give_up(const std::string& path, const Document& document) const {
    const std::string key = join_key(path, v2_attributes_key);
    if (format_ == 2 && same_json(fetch_one(store_, key).json(), document.attributes) && !exists(path)) {
        store_.erase({&key, 1});
    }
}

void Nodes::edit(const std::string& path, const std::function<void(Document&)>& change) const {
    if (format_ == 2) {
        // Its keys are read and written in several steps, between which another node could take the path.
        const std::shared_ptr<Store> held = path.empty() ? nullptr : store_.hold_folder(path);
        return Nodes(held ? *held : store_, format_).edit_v2(path, change);
    }
    const std::string key = join_key(path, v3_key);
    store_.update(key, [&](const std::optional<Buffer>& current) -> std::optional<Buffer> {
        if (!current) fail_as_gone(path);
        Json stored = parse_stored(key, current->view());
        Json consolidated = std::move(stored[v3_consolidated_member]);
        Document document = v3_document(key, std::move(stored));
        const Json before = v3_stored(document);
        change(document);
        stored = v3_stored(std::move(document));
        if (same_json(stored, before)) return std::nullopt;
        if (!consolidated.is_null()) stored[v3_consolidated_member] = std::move(consolidated);
        return stored_bytes(stored);
    });
}

/// A trial shows which keys the edit changes. Each of those is then edited again, at its current value.
void Nodes::edit_v2(const std::string& path, const std::function<void(Document&)>& change) const {
    const std::optional<Document> before = read(path);
    if (!before) fail_as_gone(path);
    Document trial = *before;
    change(trial);
    for (Json Document::* part : {&Document::attributes, &Document::metadata}) {
        if (same_json(trial.*part, *before.*part)) continue;
        const bool is_metadata = part == &Document::metadata;
        const std::string key = join_key(path, is_metadata ? document_key(*before) : v2_attributes_key);
        store_.update(key, [&](const std::optional<Buffer>& current) -> std::optional<Buffer> {
            if (!current && is_metadata) fail_as_gone(path);
            Document document = *before;
            document.*part = current ? parse_stored(key, current->view()) : Json::object();
            const Json shape = member(document.metadata, "shape");
            change(document);
            if (is_metadata && document.is_array) pin_szip_scanline(document.metadata, shape);
            return stored_bytes(document.*part);
        });
    }
}

}  // namespace h5zarr
