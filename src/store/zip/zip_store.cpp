#include "store/zip/zip_store.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "store/immediate_store.hpp"
#include "store/keys.hpp"
#include "store/local/key_file.hpp"
#include "store/memory_snapshot.hpp"
#include "store/zip/archive.hpp"

namespace h5zarr {
namespace {

class ZipSnapshot final : public Snapshot {
public:
    ZipSnapshot(std::shared_ptr<Archive> archive, Archive::Member member, std::string key, Version version)
        : archive_(std::move(archive)), member_(member), key_(std::move(key)), version_(std::move(version)) {}

    [[nodiscard]] std::uint64_t size() const override { return member_.size; }
    [[nodiscard]] Version version() const override { return version_; }

    void read(std::span<const Scatter> parts) const override {
        // A compressed member unpacks only from its start, so one that is read in pieces is kept, if it is not huge.
        constexpr std::uint64_t most_bytes_kept = std::uint64_t{256} << 20;
        const bool is_whole = parts.size() == 1 && parts[0].into.size() == size();
        if (is_whole || !member_.is_compressed || size() > most_bytes_kept) {
            archive_->read(member_, key_, parts);
        } else {
            unpacked().read(parts);
        }
    }

private:
    const Snapshot& unpacked() const {
        const MutexLock lock(mutex_);
        if (!unpacked_) {
            Value value{Buffer(size())};
            const Scatter whole{0, value.bytes.span()};
            archive_->read(member_, key_, {&whole, 1});
            unpacked_ = std::make_unique<MemorySnapshot>(key_, std::move(value));
        }
        return *unpacked_;
    }

    std::shared_ptr<Archive> archive_;
    Archive::Member member_;
    std::string key_;
    Version version_;
    mutable Mutex mutex_;
    mutable std::unique_ptr<Snapshot> unpacked_ GUARDED_BY(mutex_);
};

/// The one folder whose node holds all others, as where a store's folder was zipped and not its contents.
std::string top_folder(const Archive::Members& members) {
    std::set<std::string> nodes;
    for (const auto& [key, member] : members) {
        if (declares_node(last_name_of(key))) nodes.insert(parent_of(key));
    }
    if (nodes.empty()) return "";
    const std::string& top = *nodes.begin();
    const auto is_inside = [&](const std::string& node) { return (node + '/').starts_with(top + '/'); };
    return std::ranges::all_of(nodes, is_inside) ? top : "";
}

class ZipStore final : public ImmediateStore<ReadableStore> {
public:
    explicit ZipStore(const std::string& path) : path_(std::filesystem::absolute(path)) {
        auto file = local::KeyFile::open(AT_FDCWD, path_.c_str(), O_RDONLY, path_);
        if (!file) return;
        version_ = file->version();
        archive_ = std::make_shared<Archive>(std::move(file));
        members_ = archive_->members();
        top_ = top_folder(members_);
    }

    [[nodiscard]] std::string name() const override { return path_; }

    std::unique_ptr<Snapshot> snapshot(const std::string& key) override {
        check_key(key);
        const auto found = members_.find(join_key(top_, key));
        if (found == members_.end()) return nullptr;
        return std::make_unique<ZipSnapshot>(archive_, found->second, key, version_);
    }

    std::vector<Entry> list(const std::string& folder) override {
        std::vector<Entry> entries;
        for (const Entry& key : list_deep(folder)) {
            const std::size_t slash = key.name.find('/');
            const std::string name = key.name.substr(0, slash);
            if (!entries.empty() && entries.back().name == name) continue;
            entries.push_back(slash == std::string::npos ? key : Entry{name, true});
        }
        return entries;
    }

    std::vector<Entry> list_deep(const std::string& folder) override {
        check_folder(folder);
        const std::string prefix = as_prefix(join_key(top_, folder));
        std::vector<Entry> keys;
        for (auto at = members_.lower_bound(prefix); at != members_.end() && at->first.starts_with(prefix); ++at) {
            keys.push_back({at->first.substr(prefix.size()), false, at->second.size, version_});
        }
        return keys;
    }

private:
    std::string path_;
    Version version_;
    std::shared_ptr<Archive> archive_;
    Archive::Members members_;
    std::string top_;
};

}  // namespace

std::shared_ptr<ReadableStore> open_zip_store(const std::string& path) { return std::make_shared<ZipStore>(path); }

}  // namespace h5zarr
