// Each chunk is one task, which reads and decodes it on a worker or on the calling thread.
#include "array/chunk_receiver.hpp"
#include "array/pool.hpp"

namespace h5zarr {
namespace {

/// A smaller index is read each time: that costs little, and a file's version can miss a quick rewrite.
constexpr std::uint64_t smallest_cached_index = std::uint64_t{32} << 10U;

std::shared_ptr<const ShardIndex> load_index(TransferContext& context, IndexView key, const Snapshot& shard,
                                             const Range& range) {
    const Version version = range.length >= smallest_cached_index ? shard.version() : Version();
    if (!version.empty()) {
        const MutexLock lock(cache_mutex());
        std::shared_ptr<const ShardIndex> cached = context.shard_indexes().share(key);
        if (cached && cached->version == version) return cached;
    }
    Value value{Buffer(std::min(range.length, shard.size())), version, shard.size()};
    const Scatter part{range.from_end ? shard.size() - value.bytes.size() : range.offset, value.bytes.span()};
    shard.read({&part, 1});
    auto index = std::make_shared<const ShardIndex>(context.layout().source().decode_index(key, value));
    if (!version.empty()) context.shard_indexes().put(key, index);
    return index;
}

/// Reads the chunks of one key. A shard is opened by the first thread to need it, and closed by the last, so that its
/// index and its chunks come from one version.
class KeyReader {
public:
    void read(const ChunkReceiver& receiver, const KeyParts& key, std::size_t part) {
        const OpenShard& shard = open_shard(receiver.context(), key.key);
        if (const std::optional<StoredRange> stored = receiver.locate(part, shard.index.get())) {
            const std::unique_ptr<Snapshot> own = shard.value ? nullptr : stored->store->snapshot(stored->key);
            const Snapshot* value = shard.value ? shard.value.get() : own.get();
            if (value != nullptr) {
                const std::uint64_t length = stored->is_whole_value() ? value->size() : stored->range.length;
                receiver.receive_from(part, *value, stored->range.offset, length);
            } else if (stored->is_whole_value()) {
                receiver.receive(part, std::nullopt);
            } else {
                stored->fail_as_missing();
            }
        }
        if (++finished_parts_ < key.parts.size()) return;
        const MutexLock lock(mutex_);
        shard_.reset();
    }

private:
    /// Both are null where the key is no shard.
    struct OpenShard {
        std::unique_ptr<Snapshot> value;
        std::shared_ptr<const ShardIndex> index;
    };

    const OpenShard& open_shard(TransferContext& context, IndexView key) {
        const MutexLock lock(mutex_);
        if (shard_) return *shard_;
        OpenShard shard;
        if (const std::optional<StoredRange> index = context.layout().source().index_location(key)) {
            shard.value = index->store->snapshot(index->key);
            shard.index = shard.value ? load_index(context, key, *shard.value, index->range)
                                      : std::make_shared<const ShardIndex>();
        }
        return shard_.emplace(std::move(shard));
    }

    Mutex mutex_;
    std::optional<OpenShard> shard_ GUARDED_BY(mutex_);
    std::atomic<std::size_t> finished_parts_{0};
};

}  // namespace

void fetch_local(const ChunkReceiver& receiver, std::span<const KeyParts> keys) {
    std::vector<KeyReader> readers(keys.size());
    std::vector<std::pair<std::size_t, std::size_t>> tasks;
    for (std::size_t k = 0; k < keys.size(); ++k) {
        for (const std::size_t part : keys[k].parts) tasks.emplace_back(k, part);
    }
    // Neighbouring chunks share pages of the caller's memory, which two threads would fault in twice. So tasks that
    // follow each other come from different stretches of the list.
    const std::size_t stretches = std::min<std::size_t>(Pool::threads(), tasks.size());
    const std::size_t stretch = (tasks.size() + stretches - 1) / stretches;
    Pool::instance().parallel_for(stretches * stretch, [&](std::size_t turn) {
        const std::size_t i = turn % stretches * stretch + turn / stretches;
        if (i >= tasks.size() || receiver.is_cancelled()) return;
        const auto [k, part] = tasks[i];
        readers[k].read(receiver, keys[k], part);
    });
}

}  // namespace h5zarr
