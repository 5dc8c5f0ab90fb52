#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

#include "base/error.hpp"
#include "store/counting/counting_store.hpp"

namespace h5zarr::testing {

/// Fails chosen calls before they reach the store beneath, and counts as CountingStore does.
class FaultyStore : public CountingStore {
public:
    using CountingStore::CountingStore;

    /// Fails one call: 0 is the next.
    void fail_at(std::uint64_t call) { arm(call, call); }
    /// Fails that call and all after it, which leaves the store as a kill would.
    void stop_at(std::uint64_t call) { arm(call, never); }
    void heal() { arm(never, never); }
    /// Whether a call has failed since the last of the three above.
    [[nodiscard]] bool tripped() const { return tripped_; }

    /// Makes callers take the paths that they keep for remote stores.
    void pretend_remote() { remote_ = true; }
    [[nodiscard]] bool is_remote() const override { return remote_ || CountingStore::is_remote(); }

protected:
    void before(StoreCall call, const std::string& key) override {
        if (const std::uint64_t number = next_++; number >= first_ && number <= last_) {
            tripped_ = true;
            fail(Fault::other, "injected fault at '", key, "'");
        }
        CountingStore::before(call, key);
    }

private:
    static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

    void arm(std::uint64_t first, std::uint64_t last) {
        next_ = 0;
        first_ = first;
        last_ = last;
        tripped_ = false;
    }

    std::atomic<std::uint64_t> next_ = 0;
    std::atomic<std::uint64_t> first_ = never;
    std::atomic<std::uint64_t> last_ = never;
    std::atomic<bool> tripped_ = false;
    bool remote_ = false;
};

}  // namespace h5zarr::testing
