#include "format/consolidated.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "format/nodes.hpp"

namespace h5zarr {
namespace {

constexpr const char* pending_member = "_hdf5_pending";

Json empty_v3_consolidated() { return {{"kind", "inline"}, {"must_understand", false}, {"metadata", Json::object()}}; }

/// The entries below a path. They lie side by side, since '0' follows '/'.
template <class Entries>
auto entries_below(Entries& entries, const std::string& path) {
    if (path.empty()) return std::ranges::subrange(entries.begin(), entries.end());
    return std::ranges::subrange(entries.lower_bound(path + '/'), entries.lower_bound(path + '0'));
}

}  // namespace

std::optional<Consolidated> Consolidated::in(Json stored, int format, bool create) {
    if (format == 3 && !stored.is_object()) return std::nullopt;
    Consolidated found(std::move(stored), format);
    if (create && found.body().is_null()) {
        found.body() =
            format == 3 ? empty_v3_consolidated() : Json{{"zarr_consolidated_format", 1}, {"metadata", Json::object()}};
    }
    const Json& kind = member(found.body(), "kind");
    if (!found.entries().is_object() || !(kind.is_null() || kind == "inline")) return std::nullopt;
    return found;
}

bool Consolidated::contains(const std::string& path) const {
    if (format_ == 3) return entries().contains(path);
    return entries().contains(join_key(path, v2_array_key)) || entries().contains(join_key(path, v2_group_key));
}

bool Consolidated::covers(const std::string& group) const {
    return group.empty() || contains(group) ||
           !entries_below(entries().get_ref<const Json::object_t&>(), group).empty();
}

std::optional<Document> Consolidated::read(const std::string& path) const {
    if (!contains(path)) return !path.empty() && covers(path) ? std::optional(group_document(format_)) : std::nullopt;
    const std::string where = concat("the consolidated metadata of '/", path, "'");
    if (format_ == 3) return v3_document(where, member(entries(), path));
    const bool is_array = entries().contains(join_key(path, v2_array_key));
    return v2_document(where, is_array, member(entries(), join_key(path, is_array ? v2_array_key : v2_group_key)),
                       member(entries(), join_key(path, v2_attributes_key)));
}

std::vector<std::string> Consolidated::members(const std::string& path) const {
    std::set<std::string> names;
    const std::size_t start = path.empty() ? 0 : path.size() + 1;
    for (const auto& entry : entries_below(entries().get_ref<const Json::object_t&>(), path)) {
        const std::size_t slash = entry.first.find('/', start);
        if (format_ == 3 || slash != std::string::npos) names.insert(entry.first.substr(start, slash - start));
    }
    for (const char* unsafe : {"", ".", ".."}) names.erase(unsafe);
    return {names.begin(), names.end()};
}

bool Consolidated::put(const std::string& path, const Document& document) {
    if (const std::string group = parent_of(path); !group.empty() && !contains(group)) return false;
    if (format_ == 3 && path.empty()) return false;
    const Lookup listed = try_lookup([&] { return read(path); });
    if (contains(path) && listed.document && listed.document->is_array == document.is_array &&
        same_json(listed.document->metadata, document.metadata) &&
        same_json(listed.document->attributes, document.attributes)) {
        return false;
    }
    if (document.is_array) erase_tree(path);
    Json& list = body()["metadata"];
    if (format_ == 3) {
        Json& entry = list[path] = v3_stored(document);
        // Without this, zarr-python would list an empty group in the store.
        if (!document.is_array) entry[v3_consolidated_member] = empty_v3_consolidated();
    } else {
        list.erase(join_key(path, v2_array_key));
        list[join_key(path, document_key(document))] = document.metadata;
        list[join_key(path, v2_attributes_key)] = document.attributes;
    }
    return true;
}

bool Consolidated::erase_tree(const std::string& path) {
    auto& list = body()["metadata"].get_ref<Json::object_t&>();
    const std::size_t before = list.size();
    const auto below = entries_below(list, path);
    list.erase(below.begin(), below.end());
    list.erase(path);
    return list.size() != before;
}

std::vector<std::string> Consolidated::pending() const {
    std::vector<std::string> paths;
    for (const Json& path : member(body(), pending_member)) {
        if (path.is_string()) paths.push_back(path.get<std::string>());
    }
    return paths;
}

bool Consolidated::set_pending(const std::string& path, bool is_pending) {
    std::vector<std::string> paths = pending();
    if ((std::erase(paths, path) != 0) == is_pending) return false;
    if (is_pending) paths.push_back(path);
    body()[pending_member] = paths;
    if (paths.empty()) body().erase(pending_member);
    return true;
}

}  // namespace h5zarr
