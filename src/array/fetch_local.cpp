#include "array/pool.hpp"
#include "array/reading.hpp"

namespace h5zarr {
namespace {

/// A smaller index is read each time: that costs little, and a file's version can miss a quick rewrite.
constexpr std::uint64_t smallest_cached_index = std::uint64_t{32} << 10U;

FetchedPtr local_index(const Reading& reading, IndexView key, const Snapshot& shard) {
    const Range range = reading.layout.index_range();
    const Version version = range.length >= smallest_cached_index ? shard.version() : Version();
    if (!version.empty()) {
        const std::lock_guard lock(reading.holdings.cache.mutex);
        const FetchedPtr* cached = reading.holdings.indexes.find(key);
        if (cached != nullptr && (*cached)->version == version) return *cached;
    }
    Buffer bytes(std::min(range.length, shard.size()));
    const Scatter part{range.from_end ? shard.size() - bytes.size() : 0, bytes.span()};
    shard.read({&part, 1});
    auto index = std::make_shared<const Fetched>(
        Fetched{true, {}, reading.layout.decode_index(key, bytes.view(), shard.size()), version, shard.size()});
    if (!version.empty()) reading.holdings.indexes.put(key, index);
    return index;
}

/// A key that is opened by the first thread to need it, and closed by the last.
class OpenKey {
public:
    void read(const Reading& reading, const KeyParts& key, std::size_t part) {
        {
            const std::lock_guard lock(mutex_);
            if (!opened_) {
                value_ = reading.layout.store.snapshot(reading.layout.name_of_key(key.key));
                if (value_ && reading.layout.shards) index_ = local_index(reading, key.key, *value_);
                opened_ = true;
            }
        }
        ShardSlot slot;
        if (index_) {
            slot = index_->slots[reading.layout.slot_of(reading.plan.chunk(part))];
        } else if (value_) {
            slot = {0, value_->size()};
        }
        if (slot.is_present()) {
            reading.accept_from(part, *value_, slot.offset, slot.length);
        } else {
            reading.accept(part, std::nullopt);
        }
        if (++finished_ < key.parts.size()) return;
        value_.reset();
        index_.reset();
    }

private:
    std::mutex mutex_;
    bool opened_ = false;
    std::unique_ptr<Snapshot> value_;
    FetchedPtr index_;
    std::atomic<std::size_t> finished_{0};
};

}  // namespace

void fetch_local(const Reading& reading, std::span<const KeyParts> keys) {
    std::vector<OpenKey> open(keys.size());
    std::vector<std::pair<std::size_t, std::size_t>> tasks;
    for (std::size_t k = 0; k < keys.size(); ++k) {
        for (const std::size_t part : keys[k].parts) tasks.emplace_back(k, part);
    }
    // Neighbouring chunks share pages of the caller's memory, which two threads would fault in twice. So tasks that
    // follow each other come from different stretches of the list.
    const std::size_t stretches = std::min<std::size_t>(Pool::threads(), tasks.size());
    const std::size_t stretch = (tasks.size() + stretches - 1) / stretches;
    Pool::instance().spread(stretches * stretch, [&](std::size_t turn) {
        const std::size_t i = turn % stretches * stretch + turn / stretches;
        if (i >= tasks.size() || reading.is_cancelled()) return;
        const auto [k, part] = tasks[i];
        open[k].read(reading, keys[k], part);
    });
}

}  // namespace h5zarr
