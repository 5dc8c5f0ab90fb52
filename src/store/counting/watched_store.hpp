#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "store/store.hpp"

namespace h5zarr {

/// The kinds of call on a store. A snapshot is a get, `put_new` is a put, and `version` and `hold_folder` are checks.
enum class StoreCall : std::uint8_t { get, put, update, erase, erase_folder, rename, list, sync, check, lease };

/// Forwards every call to another store, and tells a subclass of each.
class WatchedStore : public Store {
public:
    /// The bytes of values that have passed through. Snapshots share it, and may outlive the store.
    struct Traffic {
        std::atomic<std::uint64_t> read = 0;
        std::atomic<std::uint64_t> written = 0;
    };

    explicit WatchedStore(std::shared_ptr<Store> inner) : inner_(std::move(inner)) {}

    [[nodiscard]] std::string name() const final { return inner_->name(); }
    [[nodiscard]] bool is_remote() const override { return inner_->is_remote(); }
    std::optional<Value> get(const Get& request) final;
    void get_async(Get request, GetDone done) final;
    std::unique_ptr<Snapshot> snapshot(const std::string& key) final;
    std::optional<Version> version(const std::string& key) final;
    void begin_writing() final { inner_->begin_writing(); }
    std::shared_ptr<Store> hold_folder(const std::string& folder) final;
    std::unique_ptr<Lease> take_lease(const std::string& name) final;
    LeaseHolders lease_holders(const std::string& name) final;
    Version put(const std::string& key, const Rope& bytes) final;
    void put_async(std::string key, Rope bytes, PutDone done) final;
    std::optional<Version> put_new(const std::string& key, const Rope& bytes) final;
    std::optional<Version> update(const std::string& key, const Merge& merge) final;
    void erase(std::span<const std::string> keys) final;
    void erase_folder(const std::string& folder) final;
    void rename(const std::string& from, const std::string& to) final;
    std::vector<Entry> list(const std::string& folder) final;
    std::vector<Entry> list_deep(const std::string& folder) final;
    std::vector<Entry> list_for_erase(const std::string& folder) final;
    void sync() final;
    void sync_successor(const std::string& folder, const std::string& source) final;

protected:
    /// Runs before each call, on the caller's thread. If it throws, the call fails with that and has no effect.
    virtual void before(StoreCall call, const std::string& key) = 0;
    [[nodiscard]] Traffic& traffic() const { return *traffic_; }

private:
    class HeldFolder;

    std::exception_ptr try_before(StoreCall call, const std::string& key);

    std::shared_ptr<Store> inner_;
    std::shared_ptr<Traffic> traffic_ = std::make_shared<Traffic>();
};

}  // namespace h5zarr
