#pragma once

#include <atomic>
#include <string>

#include "store/immediate_store.hpp"
#include "store/local/staged_file.hpp"

namespace h5zarr {

/// A folder on disk, with a file for each key. A value is written aside and then linked or renamed into place, so
/// readers need no lock; key_lock.hpp says how writers take turns. With `sync`, each change is on the disk before
/// its call returns, which also orders the changes.
class LocalStore final : public ImmediateStore {
public:
    LocalStore(const std::string& path, local::StagingRules rules);

    [[nodiscard]] std::string name() const override { return root_; }
    std::unique_ptr<Snapshot> snapshot(const std::string& key) override;
    void put(const std::string& key, ByteView bytes) override;
    bool put_new(const std::string& key, ByteView bytes) override;
    void update(const std::string& key, const Merge& merge) override;
    void erase(std::span<const std::string> keys) override;
    void erase_folder(const std::string& folder) override;
    void rename(const std::string& from, const std::string& to) override;
    std::vector<Entry> list(const std::string& folder) override;
    std::vector<Entry> list_deep(const std::string& folder) override;
    void sync() override;

private:
    [[nodiscard]] std::string path_of(const std::string& key) const;
    local::StagedFile stage(const std::string& key, ByteView bytes);
    void erase_root();

    std::string root_;
    std::string inner_trash_;  ///< where a folder goes while it is deleted
    std::string outer_trash_;  ///< the same for the root, beside it
    local::StagingRules rules_;
    std::atomic_flag swept_;
};

std::shared_ptr<Store> open_local_store(const std::string& path, const Options& options);

}  // namespace h5zarr
