#pragma once

#include <utility>

#include "store/keys.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// The reads of a store that waits on no network, in terms of its `snapshot`. `Interface` is ReadableStore or Store.
template <class Interface>
class ImmediateStore : public Interface {
public:
    [[nodiscard]] bool is_remote() const final { return false; }

    std::optional<Value> get(const Get& request) override {
        const auto held = this->snapshot(request.key);
        if (!held) return std::nullopt;
        const Range range = resolve_range(request, held->size());
        Value value{Buffer(range.length), held->version(), held->size()};
        const Scatter part{range.offset, value.bytes.span()};
        held->read({&part, 1});
        return value;
    }

    void get_async(Get request, ReadableStore::GetDone done) final {
        std::optional<Value> value;
        std::exception_ptr error;
        try {
            value = get(request);
        } catch (...) {
            error = std::current_exception();
        }
        done(std::move(value), error);
    }

    std::optional<Version> version(const std::string& key) override {
        const auto held = this->snapshot(key);
        return held ? std::optional(held->version()) : std::nullopt;
    }
};

}  // namespace h5zarr
