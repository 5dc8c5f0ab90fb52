#pragma once

#include <memory>
#include <optional>
#include <string>

#include "store/immediate_store.hpp"
#include "store/local/staged_file.hpp"

namespace h5zarr {

/// A folder on disk, with a file for each key. A value is written aside and then linked or renamed into place, so
/// readers need no lock; key_lock.hpp says how writers take turns. With `sync=on`, each change is on the disk before
/// its call returns, which also orders the changes.
class LocalStore final : public ImmediateStore<Store> {
public:
    LocalStore(const std::string& path, local::StagingRules rules);

    [[nodiscard]] std::string name() const override;
    std::optional<Value> get(const Get& request) override;
    std::unique_ptr<Snapshot> snapshot(const std::string& key) override;
    std::optional<Version> version(const std::string& key) override;
    void begin_writing() override;
    std::shared_ptr<Store> hold_folder(const std::string& folder) override;
    std::unique_ptr<Lease> take_lease(const std::string& name) override;
    LeaseHolders lease_holders(const std::string& name) override;
    Version put(const std::string& key, const Rope& bytes) override;
    void put_async(std::string key, Rope bytes, PutDone done) override;
    std::optional<Version> put_new(const std::string& key, const Rope& bytes) override;
    std::optional<Version> update(const std::string& key, const Merge& merge) override;
    void erase(std::span<const std::string> keys) override;
    void erase_folder(const std::string& folder) override;
    void rename(const std::string& from, const std::string& to) override;
    std::vector<Entry> list(const std::string& folder) override;
    std::vector<Entry> list_deep(const std::string& folder) override;
    std::vector<Entry> list_for_erase(const std::string& folder) override;
    void sync() override;
    void sync_successor(const std::string& folder, const std::string& source) override;

private:
    struct Shared;
    struct HeldFolder;

    /// Nothing while the root has yet to be made.
    [[nodiscard]] std::optional<local::KeyPath> locate(const std::string& key) const;
    /// Makes the root, if it has yet to be made.
    [[nodiscard]] local::KeyPath locate_to_write(const std::string& key) const;

    std::shared_ptr<Shared> shared_;          ///< shared by a store and the views that `hold_folder` makes of it
    std::shared_ptr<const HeldFolder> held_;  ///< null for the store itself
};

std::shared_ptr<Store> open_local_store(const std::string& path, const Options& options);

}  // namespace h5zarr
