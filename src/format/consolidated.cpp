#include "format/consolidated.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "format/nodes.hpp"

namespace h5zarr {
namespace {

constexpr const char* pending_member = "_hdf5_pending";

/// The entries below a path. They lie side by side, since '0' follows '/'.
template <class Entries>
auto entries_below(Entries& entries, const std::string& path) {
    if (path.empty()) return std::ranges::subrange(entries.begin(), entries.end());
    return std::ranges::subrange(entries.lower_bound(path + '/'), entries.lower_bound(path + '0'));
}

}  // namespace

std::optional<Consolidated> Consolidated::in(Json stored, int format, bool create) {
    if (create) ZarrFormat::of(format).start_consolidated(stored);
    Consolidated found(std::move(stored), format);
    const Json& kind = member(std::as_const(found).body(), "kind");
    if (!found.entries().is_object() || !(kind.is_null() || kind == "inline")) return std::nullopt;
    return found;
}

bool Consolidated::covers(const std::string& group) const {
    return group.empty() || contains(group) ||
           !entries_below(entries().get_ref<const Json::object_t&>(), group).empty();
}

std::optional<Document> Consolidated::read(const std::string& path) const {
    if (!contains(path))
        return !path.empty() && covers(path) ? std::optional(group_document(format_->number)) : std::nullopt;
    return format_->read_entry(entries(), path, concat("the consolidated metadata of '/", path, "'"));
}

std::vector<std::string> Consolidated::members(const std::string& path) const {
    std::set<std::string> names;
    const std::size_t start = path.empty() ? 0 : path.size() + 1;
    for (const auto& entry : entries_below(entries().get_ref<const Json::object_t&>(), path)) {
        const std::string_view node = format_->path_of_entry(entry.first);
        if (node.size() > start) names.emplace(node.substr(start, node.find('/', start) - start));
    }
    for (const char* unsafe : {"", ".", ".."}) names.erase(unsafe);
    return {names.begin(), names.end()};
}

bool Consolidated::put(const std::string& path, const Document& document) {
    if (const std::string group = parent_of(path); !group.empty() && !contains(group)) return false;
    if (path.empty() && !format_->consolidates_own_group) return false;
    const Lookup listed = try_lookup([&] { return read(path); });
    if (contains(path) && listed.document && listed.document->is_array == document.is_array &&
        same_document(*listed.document, document)) {
        return false;
    }
    if (document.is_array) erase_tree(path);
    format_->put_entry(body()["metadata"], path, document);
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
