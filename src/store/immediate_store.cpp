#include "store/immediate_store.hpp"

#include <algorithm>
#include <utility>

#include "store/keys.hpp"

namespace h5zarr {
namespace {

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

}  // namespace

std::optional<Value> ImmediateStore::get(const Get& request) {
    const auto held = snapshot(request.key);
    if (!held) return std::nullopt;
    const Range range = resolve_range(request, held->size());
    Value value{Buffer(range.length), held->version(), held->size()};
    const Scatter part{range.offset, value.bytes.span()};
    held->read({&part, 1});
    return value;
}

void ImmediateStore::get_async(Get request, GetDone done) {
    std::optional<Value> value;
    std::exception_ptr error;
    try {
        value = get(request);
    } catch (...) {
        error = std::current_exception();
    }
    done(std::move(value), error);
}

void ImmediateStore::put_async(std::string key, Buffer bytes, PutDone done) {
    std::exception_ptr error;
    try {
        put(key, bytes.view());
    } catch (...) {
        error = std::current_exception();
    }
    done(error);
}

std::unique_ptr<Snapshot> snapshot_of(const std::string& key, std::optional<Value> value) {
    return value ? std::make_unique<MemorySnapshot>(key, std::move(*value)) : nullptr;
}

}  // namespace h5zarr
