#include "store/local/local_store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "store/keys.hpp"
#include "store/local/tree.hpp"

namespace h5zarr {
namespace {

std::string absolute_root(const std::string& path) {
    if (path.empty() || path.find('\0') != std::string::npos) {
        fail(Fault::not_found, "a store's path is empty or holds a NUL");
    }
    std::filesystem::path root;
    for (const auto& name : std::filesystem::absolute(path)) {
        if (!name.empty() && name != ".") root /= name;
    }
    if (!root.has_filename()) fail(Fault::unsupported, "the file system's root cannot be a store");
    return root;
}

bool is_symbolic_link(const std::string& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
}

void erase_file(int folder, const std::string& path, const std::string& key) {
    const std::string name = last_name_of(key);
    struct stat status{};
    std::optional<local::KeyLock> lock;
    if (::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (S_ISREG(status.st_mode) && !lock.emplace(path, key)) return;
        if (::unlinkat(folder, name.c_str(), 0) == 0) return;
    }
    if (errno != ENOENT) local::fail_system("delete", key);
}

}  // namespace

LocalStore::LocalStore(const std::string& path, local::StagingRules rules)
    : root_(absolute_root(path)),
      inner_trash_(concat(root_, '/', local::temporary_prefix, "trash")),
      outer_trash_(concat(parent_of(root_), '/', local::temporary_prefix, last_name_of(root_))),
      rules_(rules) {
    rules_.unnamed = rules.unnamed && ::access("/proc/self/fd", X_OK) == 0;
}

std::string LocalStore::path_of(const std::string& key) const {
    check_key(key);
    return join_key(root_, key);
}

local::StagedFile LocalStore::stage(const std::string& key, ByteView bytes) {
    check_key(key);
    if (!swept_.test_and_set()) {
        try {
            for (const auto& trash : {inner_trash_, outer_trash_}) local::remove_tree(AT_FDCWD, trash, trash);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what a killed delete left must not stop a write
        }
    }
    return {root_, key, bytes, rules_};
}

std::unique_ptr<Snapshot> LocalStore::snapshot(const std::string& key) {
    return local::KeyFile::open(AT_FDCWD, path_of(key), O_RDONLY, key);
}

void LocalStore::put(const std::string& key, ByteView bytes) {
    local::StagedFile staged = stage(key, bytes);
    while (!staged.create()) {
        if (const local::KeyLock lock{path_of(key), key}) {
            staged.replace(lock);
            return;
        }
    }
}

bool LocalStore::put_new(const std::string& key, ByteView bytes) { return stage(key, bytes).create(); }

void LocalStore::update(const std::string& key, const Merge& merge) {
    while (true) {
        const local::KeyLock lock(path_of(key), key);
        std::optional<Buffer> current;
        if (lock) {
            const Scatter whole{0, current.emplace(lock.file().size()).span()};
            lock.file().read({&whole, 1});
        }
        const std::optional<Buffer> next = merge(std::move(current));
        if (!next) return;
        local::StagedFile staged = stage(key, next->view());
        if (lock) staged.replace(lock);
        if (lock || staged.create()) return;
    }
}

void LocalStore::erase(std::span<const std::string> keys) {
    std::map<std::string, std::vector<std::string>> by_folder;
    for (const std::string& key : keys) {
        check_key(key);
        by_folder[parent_of(key)].push_back(key);
    }
    for (const auto& [folder, doomed] : by_folder) {
        const local::Descriptor opened = local::open_without_links(root_, folder);
        if (!opened) continue;
        for (const std::string& key : doomed) erase_file(opened.get(), path_of(key), key);
        if (rules_.sync && ::fsync(opened.get()) != 0) local::fail_system("sync", folder);
    }
}

void LocalStore::erase_folder(const std::string& folder) {
    if (folder.empty()) {
        erase_root();
        return;
    }
    const std::string path = path_of(folder);
    if (struct stat status{}; ::lstat(path.c_str(), &status) != 0 && local::was_absent()) return;
    const local::Descriptor parent = local::open_without_links(root_, parent_of(folder));
    const std::string name = last_name_of(folder);
    if (!parent || local::remove_at_once(parent.get(), name, inner_trash_, folder, rules_.sync)) return;
    local::remove_tree(parent.get(), name, folder);
    if (rules_.sync) local::sync_folder(parent_of(path));
}

void LocalStore::erase_root() {
    const local::Descriptor root = local::open_without_links(root_, "");
    if (!root) return;
    const std::string above = parent_of(root_) + '/';
    const local::Descriptor parent(::open(above.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!is_symbolic_link(root_) &&
        local::remove_at_once(parent.get(), last_name_of(root_), outer_trash_, "", rules_.sync)) {
        return;
    }
    // A root that is a link or a mount point, or whose parent is not ours to change, is emptied and may stay.
    local::remove_contents(root.get(), "");
    const bool gone = ::rmdir(root_.c_str()) == 0;
    if (rules_.sync) local::sync_folder(gone ? above : root_);
}

void LocalStore::rename(const std::string& from, const std::string& to) {
    check_move(from, to);
    const local::Descriptor source = local::open_without_links(root_, parent_of(from));
    if (!source || ::access(path_of(from).c_str(), F_OK) != 0) local::fail_system("move", from, ENOENT);
    local::Descriptor target = local::open_without_links(root_, parent_of(to));
    if (!target) {
        local::make_folders(root_, parent_of(to), rules_.sync);
        target = local::open_without_links(root_, parent_of(to));
    }
    const auto move = [&] {
        return ::renameat(source.get(), last_name_of(from).c_str(), target.get(), last_name_of(to).c_str()) == 0;
    };
    if (!move()) {
        if (errno != ENOTEMPTY && errno != EEXIST) local::fail_system("move", from);
        if (!list_deep(to).empty()) fail(Fault::exists, "cannot move '", from, "': '", to, "' exists");
        local::remove_tree(target.get(), last_name_of(to), to);
        if (!move()) local::fail_system("move", from);
    }
    if (rules_.sync && (::fsync(target.get()) != 0 || ::fsync(source.get()) != 0)) local::fail_system("sync", to);
}

std::vector<Entry> LocalStore::list(const std::string& folder) {
    check_folder(folder);
    return local::list_folder(root_, folder);
}

std::vector<Entry> LocalStore::list_deep(const std::string& folder) {
    check_folder(folder);
    return local::list_tree(root_, folder);
}

void LocalStore::sync() {}

std::shared_ptr<Store> open_local_store(const std::string& path, const Options& options) {
    return std::make_shared<LocalStore>(path, local::StagingRules{.sync = options.sync == Sync::on});
}

}  // namespace h5zarr
