#include "store/counting/watched_store.hpp"

namespace h5zarr {
namespace {

class WatchedSnapshot final : public Snapshot {
public:
    WatchedSnapshot(std::unique_ptr<Snapshot> inner, std::shared_ptr<WatchedStore::Traffic> traffic)
        : inner_(std::move(inner)), traffic_(std::move(traffic)) {}

    [[nodiscard]] std::uint64_t size() const override { return inner_->size(); }
    [[nodiscard]] Version version() const override { return inner_->version(); }
    [[nodiscard]] bool may_stay_open() const override { return inner_->may_stay_open(); }

    void read(std::span<const Scatter> parts) const override {
        inner_->read(parts);
        for (const Scatter& part : parts) traffic_->read += part.into.size();
    }

private:
    std::unique_ptr<Snapshot> inner_;
    std::shared_ptr<WatchedStore::Traffic> traffic_;
};

}  // namespace

/// Calls on a held folder count as calls on its store.
class WatchedStore::HeldFolder final : public WatchedStore {
public:
    HeldFolder(std::shared_ptr<Store> held, std::shared_ptr<WatchedStore> owner)
        : WatchedStore(std::move(held)), owner_(std::move(owner)) {
        traffic_ = owner_->traffic_;
    }

    [[nodiscard]] bool is_remote() const override { return owner_->is_remote(); }

private:
    void before(StoreCall call, const std::string& key) override { owner_->before(call, key); }

    std::shared_ptr<WatchedStore> owner_;
};

std::optional<Version> WatchedStore::version(const std::string& key) {
    before(StoreCall::check, key);
    return inner_->version(key);
}

std::shared_ptr<Store> WatchedStore::hold_folder(const std::string& folder) {
    before(StoreCall::check, folder);
    return std::make_shared<HeldFolder>(inner_->hold_folder(folder),
                                        std::static_pointer_cast<WatchedStore>(shared_from_this()));
}

std::unique_ptr<Lease> WatchedStore::take_lease(const std::string& name) {
    before(StoreCall::lease, name);
    return inner_->take_lease(name);
}

LeaseHolders WatchedStore::lease_holders(const std::string& name) {
    before(StoreCall::lease, name);
    return inner_->lease_holders(name);
}

std::exception_ptr WatchedStore::try_before(StoreCall call, const std::string& key) {
    try {
        before(call, key);
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }
}

std::optional<Value> WatchedStore::get(const Get& request) {
    before(StoreCall::get, request.key);
    auto value = inner_->get(request);
    if (value) traffic_->read += value->bytes.size();
    return value;
}

void WatchedStore::get_async(Get request, GetDone done) {
    if (const auto refusal = try_before(StoreCall::get, request.key)) {
        done(std::nullopt, refusal);
        return;
    }
    inner_->get_async(std::move(request), [traffic = traffic_, done = std::move(done)](auto value, const auto& error) {
        if (value) traffic->read += value->bytes.size();
        done(std::move(value), error);
    });
}

std::unique_ptr<Snapshot> WatchedStore::snapshot(const std::string& key) {
    before(StoreCall::get, key);
    auto held = inner_->snapshot(key);
    if (!held) return nullptr;
    if (!inner_->is_remote()) return std::make_unique<WatchedSnapshot>(std::move(held), traffic_);
    traffic_->read += held->size();
    return held;
}

Version WatchedStore::put(const std::string& key, const Rope& bytes) {
    before(StoreCall::put, key);
    traffic_->written += bytes.size();
    return inner_->put(key, bytes);
}

void WatchedStore::put_async(std::string key, Rope bytes, PutDone done) {
    if (const auto refusal = try_before(StoreCall::put, key)) {
        done({}, refusal);
        return;
    }
    traffic_->written += bytes.size();
    inner_->put_async(std::move(key), std::move(bytes), std::move(done));
}

std::optional<Version> WatchedStore::put_new(const std::string& key, const Rope& bytes) {
    before(StoreCall::put, key);
    traffic_->written += bytes.size();
    return inner_->put_new(key, bytes);
}

std::optional<Version> WatchedStore::update(const std::string& key, const Merge& merge) {
    before(StoreCall::update, key);
    return inner_->update(key, [&](const std::optional<Buffer>& current) {
        if (current) traffic_->read += current->size();
        auto next = merge(current);
        if (next) traffic_->written += next->size();
        return next;
    });
}

void WatchedStore::erase(std::span<const std::string> keys) {
    if (keys.empty()) return;
    before(StoreCall::erase, keys.front());
    inner_->erase(keys);
}

void WatchedStore::erase_folder(const std::string& folder) {
    before(StoreCall::erase_folder, folder);
    inner_->erase_folder(folder);
}

void WatchedStore::rename(const std::string& from, const std::string& to) {
    before(StoreCall::rename, from);
    inner_->rename(from, to);
}

std::vector<Entry> WatchedStore::list(const std::string& folder) {
    before(StoreCall::list, folder);
    return inner_->list(folder);
}

std::vector<Entry> WatchedStore::list_deep(const std::string& folder) {
    before(StoreCall::list, folder);
    return inner_->list_deep(folder);
}

std::vector<Entry> WatchedStore::list_for_erase(const std::string& folder) {
    before(StoreCall::list, folder);
    return inner_->list_for_erase(folder);
}

void WatchedStore::sync() {
    before(StoreCall::sync, "");
    inner_->sync();
}

void WatchedStore::sync_successor(const std::string& folder, const std::string& source) {
    before(StoreCall::sync, folder);
    inner_->sync_successor(folder, source);
}

}  // namespace h5zarr
