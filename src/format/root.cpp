#include "format/root.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "format/fetch.hpp"
#include "format/nodes.hpp"

namespace h5zarr {
namespace {

bool has_fault(const std::exception_ptr& failure, Fault fault) {
    try {
        if (failure) std::rethrow_exception(failure);
    } catch (const Error& error) {
        return error.fault() == fault;
    }
    return false;
}

std::optional<Consolidated> whole_consolidated(Json stored, int format) {
    std::optional<Consolidated> found = Consolidated::in(std::move(stored), format);
    return found && found->pending().empty() ? std::move(found) : std::nullopt;
}

/// The root by v2's consolidated metadata alone, unless that is absent or of no use.
std::optional<Root> root_in_v2_consolidated(const FetchedKey& fetched) {
    std::optional<Consolidated> consolidated;
    Lookup root = try_lookup([&] {
        consolidated = whole_consolidated(fetched.json(), 2);
        return consolidated ? consolidated->read("") : std::nullopt;
    });
    return root.document ? std::optional(Root{std::move(*root.document), std::move(consolidated)}) : std::nullopt;
}

/// What is in the root's folder; nothing on a host that cannot list.
std::optional<std::vector<Entry>> list_root(Store& store) {
    try {
        return store.list("");
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        return std::nullopt;
    }
}

/// The format of the store in a folder, whose documents may be damaged; 0 where there is none.
int format_in_folder(Store& store, const std::optional<std::vector<Entry>>& entries) {
    const auto has = [&](const char* key) {
        if (!entries) return fetch_one(store, key).exists();
        return std::ranges::any_of(*entries, [&](const Entry& entry) { return !entry.is_folder && entry.name == key; });
    };
    if (has(v3_key)) return 3;
    return has(v2_group_key) || has(v2_array_key) ? 2 : 0;
}

void erase_key(Store& store, const std::string& key) { store.erase({&key, 1}); }

/// Leaves only the document of an empty group, whose key it returns. What describes chunks goes before them.
std::string empty_store(Store& store, int format, const std::vector<Entry>& entries) {
    const Document group = group_document(format);
    std::string kept = document_key(group);
    erase_key(store, v2_consolidated_key);
    store.put(kept, stored_bytes(group.metadata).view());
    erase_key(store, v2_array_key);
    std::vector<std::string> keys;
    for (const Entry& entry : entries) {
        if (entry.is_folder) {
            store.erase_folder(entry.name);
        } else if (entry.name != kept) {
            keys.push_back(entry.name);
        }
    }
    store.erase(keys);
    return kept;
}

}  // namespace

Root find_root(Store& store, bool want_consolidated) {
    std::vector<FetchedKey> probes;
    if (store.is_remote()) {
        probes = fetch_all(store, want_consolidated ? std::vector<std::string>{v3_key, v2_consolidated_key}
                                                    : std::vector<std::string>{v3_key});
    }
    // A host may deny a key that it lacks. That is the failure only if no other document is found.
    const bool is_denied = !probes.empty() && has_fault(probes[0].error, Fault::denied);
    if (!is_denied) {
        Json stored = probes.empty() ? fetch_v3_head(store, v3_key) : probes[0].json();
        if (!stored.is_null()) {
            Json holder = {{v3_consolidated_member, std::move(stored[v3_consolidated_member])}};
            return {v3_document(v3_key, std::move(stored)),
                    want_consolidated ? whole_consolidated(std::move(holder), 3) : std::nullopt};
        }
    }
    if (probes.size() == 2) {
        if (std::optional<Root> root = root_in_v2_consolidated(probes[1])) return std::move(*root);
    }
    Lookup root = try_lookup([&] { return Nodes(store, 2).read(""); });
    if (root.document) return {std::move(*root.document), std::nullopt};
    if (is_denied || root.error) std::rethrow_exception(is_denied ? probes[0].error : root.error);
    fail(Fault::not_found, "there is no Zarr store here: it has no ", v3_key, ", ", v2_group_key, " or ", v2_array_key);
}

void create_root(Store& store, const Document& root, bool replace) {
    const std::string key = document_key(root);
    const Buffer bytes = stored_bytes(root.format == 3 ? v3_stored(root) : root.metadata);
    const std::optional<std::vector<Entry>> entries = list_root(store);
    const int old_format = format_in_folder(store, entries);
    if (old_format == 0 && entries && !entries->empty()) {
        fail(Fault::exists, "the folder is neither a Zarr store nor empty: it holds '", entries->front().name, "'");
    }
    if (old_format != 0 && replace && entries) {
        const std::string kept = empty_store(store, old_format, *entries);
        store.put(key, bytes.view());
        if (kept != key) erase_key(store, kept);
    } else {
        if (old_format != 0 && replace) store.erase_folder("");
        if ((old_format != 0 && !replace) || (!store.put_new(key, bytes.view()) && !replace)) {
            fail(Fault::exists, "the store exists already");
        }
    }
    // Unlike a member's, these go last: alone, they would make a folder that is neither a store nor empty.
    if (root.format == 2) store.put_new(v2_attributes_key, stored_bytes(root.attributes).view());
}

void erase_store(Store& store) {
    if (const std::optional<std::vector<Entry>> entries = list_root(store)) {
        const int format = format_in_folder(store, entries);
        if (format == 0) fail(Fault::not_found, "the folder is no longer a Zarr store");
        empty_store(store, format, *entries);
    }
    store.erase_folder("");
}

}  // namespace h5zarr
