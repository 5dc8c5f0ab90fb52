#include "store/local/local_store.hpp"

#include <unistd.h>

#include <map>
#include <system_error>

#include "base/error.hpp"
#include "store/local/folders.hpp"
#include "store/local/leases.hpp"
#include "store/local/listing.hpp"

namespace h5zarr {
namespace {

void erase_file(int folder, const local::KeyPath& path) {
    const std::string name = path.name();
    struct stat status{};
    std::optional<local::KeyLock> lock;
    if (::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (S_ISREG(status.st_mode) && !lock.emplace(path)) return;
        if (::unlinkat(folder, name.c_str(), 0) == 0) return;
    }
    if (errno != ENOENT) local::fail_system("delete", path.key);
    local::confirm_absence(path.parent());
}

/// Fault::denied is reported as EACCES. Any other cause is spelled as HDF5 spells it, which is where h5py finds it.
[[noreturn]] void fail_write_protected(const std::string& subject, int cause) {
    const std::string message = concat(subject, " is write-protected");
    if (cause == EACCES) fail(Fault::denied, message);
    fail(Fault::other, message, ", errno = ", cause, ", error message = '", std::generic_category().message(cause),
         "'");
}

}  // namespace

struct LocalStore::Shared {
    Shared(const std::string& path, local::StagingRules rules) : root(path), staging(rules) {}

    /// The move or delete has happened, so a failure to sync it is the next flush's to report.
    void sync_after_change(const local::KeyPath& folder) {
        if (staging.syncs_all() && !local::sync_folder(folder.base, folder.relative()) && !local::was_absent()) {
            sync_failure = errno;
        }
    }

    local::RootFolder root;
    local::Staging staging;
    const std::string lease_owner = local::unique_name();
    std::atomic_flag has_emptied_trash;
    std::atomic<int> sync_failure = 0;  ///< an errno that `sync` has yet to report
};

struct LocalStore::HeldFolder {
    std::string folder;
    local::Descriptor descriptor;
    std::shared_ptr<const HeldFolder> outer;  ///< the folder that was already held when this one was, if any
};

LocalStore::LocalStore(const std::string& path, local::StagingRules rules)
    : shared_(std::make_shared<Shared>(path, rules)) {}

std::string LocalStore::name() const { return shared_->root.path(); }

std::optional<local::KeyPath> LocalStore::locate(const std::string& key) const {
    for (const HeldFolder* held = held_.get(); held != nullptr; held = held->outer.get()) {
        const std::size_t length = held->folder.size();
        if (key.starts_with(held->folder) && (key.size() == length || key[length] == '/')) {
            return local::KeyPath{held->descriptor.get(), key, length + 1};
        }
    }
    std::optional<local::KeyPath> path = shared_->root.find();
    if (path) path->key = key;
    return path;
}

local::KeyPath LocalStore::locate_to_write(const std::string& key) const {
    check_key(key);
    const local::KeyPath root = shared_->root.find_or_make(shared_->staging.syncs_all());
    if (!shared_->has_emptied_trash.test_and_set()) local::empty_trash(root, name());
    local::KeyPath path = locate(key).value();
    return path.is_base() ? root.child(key) : path;
}

std::optional<Value> LocalStore::get(const Get& request) {
    for (int retry = 0;; ++retry) {
        try {
            return ImmediateStore::get(request);
        } catch (const local::StaleFile&) {
            if (retry == local::stale_retries) throw;
        }
    }
}

std::unique_ptr<Snapshot> LocalStore::snapshot(const std::string& key) {
    check_key(key);
    const std::optional<local::KeyPath> path = locate(key);
    if (!path) return nullptr;
    auto file = local::KeyFile::open(path->base, path->relative(), O_RDONLY, key);
    if (!file) local::confirm_absence(path->parent());
    return file;
}

std::optional<Version> LocalStore::version(const std::string& key) {
    check_key(key);
    const std::optional<local::KeyPath> path = locate(key);
    if (!path) return std::nullopt;
    // Unlike a plain stat, this asks an NFS server, and not the client's cache.
    constexpr unsigned wanted = STATX_TYPE | STATX_INO | STATX_SIZE | STATX_MTIME;
    if (struct statx status{};
        ::statx(path->base, path->relative(), AT_STATX_FORCE_SYNC, wanted, &status) == 0 && S_ISREG(status.stx_mode)) {
        return local::file_version(status.stx_ino, status.stx_size, status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
    }
    return ImmediateStore::version(key);
}

void LocalStore::begin_writing() {
    if (const std::optional<local::KeyPath> root = shared_->root.find()) {
        if (const auto key = local::find_write_protected(*root)) {
            const int cause = errno;
            fail_write_protected(*key == "." ? "the store's folder" : concat("'", *key, "'"), cause);
        }
    } else if (local::is_write_protected(AT_FDCWD, (parent_of(name()) + '/').c_str())) {
        const int cause = errno;
        fail_write_protected("the folder above the store", cause);
    }
}

std::shared_ptr<Store> LocalStore::hold_folder(const std::string& folder) {
    check_folder(folder);
    const std::optional<local::KeyPath> path = locate(folder);
    if (!path) local::fail_system("open", folder, ENOENT);
    auto store = std::make_shared<LocalStore>(*this);
    if (path->is_base()) return store;
    local::Descriptor opened = path->open(local::hold_flags);
    if (!opened && errno == ENOTDIR) errno = ENOENT;
    if (!opened) local::fail_change("open", *path);
    store->held_ = std::make_shared<HeldFolder>(HeldFolder{folder, std::move(opened), held_});
    return store;
}

std::unique_ptr<Lease> LocalStore::take_lease(const std::string& name) {
    return local::take_lease({shared_, &shared_->root}, locate_to_write(name), shared_->lease_owner);
}

LeaseHolders LocalStore::lease_holders(const std::string& name) {
    check_key(name);
    const std::optional<local::KeyPath> path = locate(name);
    return path ? local::lease_holders(*path, shared_->lease_owner) : LeaseHolders{};
}

Version LocalStore::put(const std::string& key, const Rope& bytes) {
    const local::KeyPath path = locate_to_write(key);
    local::StagedFile staged(path, bytes, shared_->staging);
    while (!staged.create()) {
        if (const local::KeyLock lock{path}) {
            staged.replace(lock);
            break;
        }
    }
    return staged.version();
}

void LocalStore::put_async(std::string key, Rope bytes, PutDone done) {
    Version version;
    std::exception_ptr error;
    try {
        version = put(key, bytes);
    } catch (...) {
        error = std::current_exception();
    }
    done(std::move(version), error);
}

std::optional<Version> LocalStore::put_new(const std::string& key, const Rope& bytes) {
    const local::KeyPath path = locate_to_write(key);
    local::StagedFile staged(path, bytes, shared_->staging);
    return staged.create() ? std::optional(staged.version()) : std::nullopt;
}

std::optional<Version> LocalStore::update(const std::string& key, const Merge& merge) {
    check_key(key);
    while (true) {
        std::optional<local::KeyLock> lock;
        std::optional<Buffer> current;
        if (const std::optional<local::KeyPath> path = locate(key); path && lock.emplace(*path)) {
            current = lock->file().read_all();
        } else if (path) {
            local::confirm_absence(path->parent());
        }
        const bool exists = current.has_value();
        const std::optional<Rope> next = merge(current);
        if (!next) return std::nullopt;
        const local::KeyPath path = locate_to_write(key);
        local::StagedFile staged(path, *next, shared_->staging);
        if (exists) staged.replace(*lock);
        if (exists || staged.create()) return staged.version();
    }
}

void LocalStore::erase(std::span<const std::string> keys) {
    std::map<std::string, std::vector<std::string>> by_folder;
    for (const std::string& key : keys) {
        check_key(key);
        by_folder[parent_of(key)].push_back(last_name_of(key));
    }
    for (const auto& [folder, names] : by_folder) {
        const std::optional<local::KeyPath> path = locate(folder);
        if (!path) return;
        const local::Descriptor opened = local::open_without_links(*path);
        if (!opened) {
            local::confirm_absence(*path);
            continue;
        }
        for (const std::string& name : names) erase_file(opened.get(), path->child(name));
        if (shared_->staging.syncs_all() && !local::sync_folder(opened.get(), ".")) local::fail_system("sync", folder);
    }
}

void LocalStore::erase_folder(const std::string& folder) {
    check_folder(folder);
    const bool syncs = shared_->staging.syncs_all();
    if (folder.empty()) return local::delete_root(shared_->root, syncs);
    const std::optional<local::KeyPath> root = shared_->root.find();
    if (!root) return;
    const local::KeyPath path = locate_to_write(folder);
    local::delete_folder(*root, path, syncs);
    shared_->sync_after_change(path.parent());
}

void LocalStore::rename(const std::string& from, const std::string& to) {
    check_move(from, to);
    if (!shared_->root.find()) local::fail_system("move", from, ENOENT);
    const local::KeyPath source = locate_to_write(from);
    const local::KeyPath target = locate_to_write(to);
    local::move_folder(source, target, shared_->staging.syncs_all());
    for (const local::KeyPath& path : {target, source}) shared_->sync_after_change(path.parent());
}

std::vector<Entry> LocalStore::list(const std::string& folder) {
    check_folder(folder);
    const std::optional<local::KeyPath> path = locate(folder);
    return path ? local::list_folder(*path) : std::vector<Entry>();
}

std::vector<Entry> LocalStore::list_deep(const std::string& folder) {
    check_folder(folder);
    const std::optional<local::KeyPath> path = locate(folder);
    return path ? local::list_tree(*path) : std::vector<Entry>();
}

std::vector<Entry> LocalStore::list_for_erase(const std::string& folder) {
    check_folder(folder);
    const std::optional<local::KeyPath> path = locate(folder);
    return path ? local::list_tree_for_erase(*path) : std::vector<Entry>();
}

void LocalStore::sync() {
    if (const int cause = shared_->sync_failure.exchange(0)) local::fail_system("sync", "", cause);
}

void LocalStore::sync_successor(const std::string& folder, const std::string& source) {
    if (!shared_->staging.syncs_replacements()) return;
    struct stat status{};
    if (locate_to_write(source).stat(status) && !shared_->staging.predates_open(status)) return;
    const auto sync_path = [](const local::KeyPath& path) {
        const local::Descriptor opened = path.open(O_RDONLY | O_CLOEXEC);
        // A mount that cannot sync has nothing to wait for.
        if (!opened || (::fsync(opened.get()) != 0 && errno != EINVAL && errno != ENOSYS))
            local::fail_system("sync", path.key);
    };
    const local::KeyPath path = locate_to_write(folder);
    for (const Entry& entry : local::list_folder(path)) sync_path(path.child(entry.name));
    sync_path(path);
    sync_path(path.parent());
}

std::shared_ptr<Store> open_local_store(const std::string& path, const Options& options) {
    return std::make_shared<LocalStore>(path, local::StagingRules{.sync = options.sync});
}

}  // namespace h5zarr
