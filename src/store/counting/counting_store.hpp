#pragma once

#include <array>
#include <atomic>

#include "store/counting/watched_store.hpp"

namespace h5zarr {

/// Counts the calls on a store and the bytes that they move. At LogLevel::summary it prints the counts on standard
/// error when it is destroyed; at LogLevel::debug, each call too.
class CountingStore : public WatchedStore {
public:
    explicit CountingStore(std::shared_ptr<Store> inner, LogLevel log = LogLevel::off);
    ~CountingStore() override;

    [[nodiscard]] std::uint64_t count(StoreCall call) const { return calls_[static_cast<std::size_t>(call)]; }
    [[nodiscard]] std::uint64_t bytes_read() const { return traffic().read; }
    [[nodiscard]] std::uint64_t bytes_written() const { return traffic().written; }
    /// Sets every count to zero.
    void reset();

protected:
    void before(StoreCall call, const std::string& key) override;

private:
    static constexpr std::array call_names = {"get",    "put",  "update", "erase", "erase_folder",
                                              "rename", "list", "sync",   "check", "lease"};

    LogLevel log_;
    std::string name_;
    std::array<std::atomic<std::uint64_t>, call_names.size()> calls_{};
};

}  // namespace h5zarr
