#pragma once

#include "store/store.hpp"

namespace h5zarr {

/// The base of stores that wait on no network: an asynchronous call does its work before it returns, and a get is
/// one read of a snapshot.
class ImmediateStore : public Store {
public:
    [[nodiscard]] bool is_remote() const final { return false; }
    std::optional<Value> get(const Get& request) override;
    void get_async(Get request, GetDone done) final;
    void put_async(std::string key, Buffer bytes, PutDone done) final;
};

/// A snapshot of a value that is in memory; null where there is no value.
std::unique_ptr<Snapshot> snapshot_of(const std::string& key, std::optional<Value> value);

}  // namespace h5zarr
