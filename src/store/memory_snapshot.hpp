#pragma once

#include <algorithm>
#include <utility>

#include "store/keys.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// A snapshot of a value that is in memory.
class MemorySnapshot final : public Snapshot {
public:
    MemorySnapshot(std::string key, Value value) : key_(std::move(key)), value_(std::move(value)) {}

    [[nodiscard]] std::uint64_t size() const override { return value_.bytes.size(); }
    [[nodiscard]] Version version() const override { return value_.version; }

    void read(std::span<const Scatter> parts) const override {
        for (const Scatter& part : parts) {
            check_within(key_, part, size());
            std::ranges::copy(value_.bytes.view().subspan(part.offset, part.into.size()), part.into.begin());
        }
    }

private:
    std::string key_;
    Value value_;
};

}  // namespace h5zarr
