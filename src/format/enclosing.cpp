#include "format/enclosing.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "store/open.hpp"
#include "store/url.hpp"

namespace h5zarr {
namespace {

/// Changes a store's path or URL into that of the folder above it, and returns the name that it had there; "" at
/// the top.
std::string step_up(std::string& location) {
    if (const auto path = local_path(location)) {
        std::error_code ignored;
        auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(*path), ignored);
        if (!real.has_filename()) real = real.parent_path();  // it ended in a slash
        location = real.parent_path();
        return real.parent_path().has_filename() ? real.filename() : "";
    }
    Url url = Url::parse(location).value_or(Url{});
    const std::string path(trimmed(url.path, "/"));
    url.path = '/' + parent_of(path);
    location = url.text();
    return url.has_encoded_path() ? percent_decode(last_name_of(path)) : last_name_of(path);
}

}  // namespace

std::unique_ptr<EnclosingStore> EnclosingStore::of(const std::string& location, int format, const Options& options) {
    Options unlogged = options;
    unlogged.log = LogLevel::off;
    std::shared_ptr<Store> outermost;
    std::string inner_root;
    std::string above = location;
    for (std::string path, name = step_up(above); !name.empty(); name = step_up(above)) {
        path = join_key(name, path);
        const std::shared_ptr<Store> store = open_store(above, unlogged);
        try {
            const auto [is_group, is_consolidated] = ZarrFormat::of(format).inspect_root(*store);
            if (!is_group) break;
            if (is_consolidated) std::tie(outermost, inner_root) = std::pair(store, path);
        } catch (const Error& error) {
            if (error.fault() == Fault::other) throw;
            break;  // the folder above is not ours to read, or is no Zarr group
        }
    }
    if (!outermost) return nullptr;
    outermost->begin_writing();
    return std::make_unique<EnclosingStore>(std::move(outermost), format, std::move(inner_root));
}

}  // namespace h5zarr
