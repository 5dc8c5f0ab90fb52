#include "store/keys.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace h5zarr {

bool declares_node(std::string_view name) {
    return std::ranges::find(node_declaring_names, name) != node_declaring_names.end();
}

bool is_valid_key(std::string_view key) {
    if (key.find('\0') != std::string_view::npos) return false;
    while (true) {
        const std::string_view name = key.substr(0, key.find('/'));
        if (name.empty() || name == "." || name == "..") return false;
        if (name.size() == key.size()) return true;
        key.remove_prefix(name.size() + 1);
    }
}

void check_key(const std::string& key) {
    if (is_valid_key(key)) return;
    std::string shown = key;
    std::ranges::replace(shown, '\0', '?');
    fail(Fault::unsupported, "'", shown, "' is not a valid key: a name in it is empty, '.' or '..', or holds a NUL");
}

void check_folder(const std::string& folder) {
    if (!folder.empty()) check_key(folder);
}

void check_move(const std::string& from, const std::string& to) {
    check_key(from);
    check_key(to);
    if ((to + '/').starts_with(from + '/') || from.starts_with(to + '/')) {
        fail(Fault::unsupported, "cannot move '", from, "' to '", to, "': one is inside the other");
    }
}

std::string_view parent_view(std::string_view key) {
    const std::size_t slash = key.rfind('/');
    return key.substr(0, slash == std::string_view::npos ? 0 : slash);
}

Range resolve_range(const Get& request, std::uint64_t size) {
    const Range& asked = request.range;
    const std::uint64_t offset = asked.from_end ? size - std::min(size, asked.length) : std::min(size, asked.offset);
    const std::uint64_t length = std::min(asked.length, size - offset);
    if (length > request.size_limit) fail_oversized(request.key, request.size_limit);
    return {offset, length};
}

void fail_oversized(const std::string& key, std::uint64_t size_limit) {
    fail(Fault::damaged, "'", key, "' is too large: it may hold at most ", size_limit, " bytes");
}

void check_within(const std::string& key, const Scatter& part, std::uint64_t size) {
    if (part.offset <= size && part.into.size() <= size - part.offset) return;
    fail(Fault::damaged, "'", key, "' is cut short: it has ", size, " bytes, but ", part.into.size(),
         " are needed at offset ", part.offset);
}

}  // namespace h5zarr
