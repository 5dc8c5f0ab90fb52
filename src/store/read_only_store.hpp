#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// A Store in which each change fails with Fault::unsupported. `reason` ends that message.
class ReadOnlyStore : public Store {
public:
    explicit ReadOnlyStore(std::string reason) : reason_(std::move(reason)) {}

    std::vector<Entry> list_for_erase(const std::string& folder) final { return list_deep(folder); }

    // These change no key, so a program that opens the store to write but only reads still works.
    void begin_writing() override {}
    std::shared_ptr<Store> hold_folder(const std::string& /*folder*/) final { return shared_from_this(); }
    std::unique_ptr<Lease> take_lease(const std::string& /*name*/) final { return std::make_unique<SoleWriterLease>(); }
    LeaseHolders lease_holders(const std::string& /*name*/) final { return {}; }
    void sync() final {}
    void sync_successor(const std::string& /*folder*/, const std::string& /*source*/) final {}

    Version put(const std::string& key, const Rope& /*bytes*/) final { throw refusal(key); }
    void put_async(std::string key, Rope /*bytes*/, PutDone done) final {
        done({}, std::make_exception_ptr(refusal(key)));
    }
    std::optional<Version> put_new(const std::string& key, const Rope& /*bytes*/) final { throw refusal(key); }
    std::optional<Version> update(const std::string& key, const Merge& /*merge*/) final { throw refusal(key); }
    void erase(std::span<const std::string> keys) final {
        if (!keys.empty()) throw refusal(keys.front());
    }
    void erase_folder(const std::string& folder) final { throw refusal(folder); }
    void rename(const std::string& from, const std::string& /*to*/) final { throw refusal(from); }

protected:
    [[nodiscard]] const std::string& reason() const { return reason_; }

private:
    [[nodiscard]] Error refusal(const std::string& key) const {
        return {Fault::unsupported, concat("cannot change '", key, "': ", reason_)};
    }

    std::string reason_;
};

/// Presents a store that can only be read as a ReadOnlyStore.
std::shared_ptr<Store> refusing_changes(std::shared_ptr<ReadableStore> store, std::string reason);

}  // namespace h5zarr
