#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "array/chunk.hpp"
#include "codec/shard_index.hpp"
#include "select/grid.hpp"
#include "store/store.hpp"

namespace h5zarr {

struct PendingKey;

/// What the store held when it was read: a decoded chunk, or a shard's index.
struct Fetched {
    bool exists = false;
    Chunk chunk{};
    std::vector<ShardSlot> slots{};
    Version version{};
    std::uint64_t shard_size = 0;
};

using FetchedPtr = std::shared_ptr<const Fetched>;

/// The process's account of cached memory. Its mutex guards all of it, and every Shelf and WriteBack.
struct Cache {
    struct Item;
    using Items = IndexMap<std::list<Item>::iterator>;

    struct Item {
        FetchedPtr fetched;
        std::size_t weight;
        Items* home;
        const ChunkIndex* index;
    };

    /// What was lately spent on something that is not cached.
    struct Trace {
        std::size_t tag = 0;
        std::size_t bytes = 0;
    };

    static Cache& instance();
    static std::size_t limit();
    static void set_limit(std::uint64_t bytes);

    void remove(std::list<Item>::iterator item);
    /// Drops the least recently used clean items until all fits the limit, or none is left.
    void evict_clean();
    Trace& trace(std::size_t tag);

    std::mutex mutex;
    std::list<Item> clean;             ///< least recently used first
    std::list<PendingKey*> gathering;  ///< keys whose writes may wait, least recently written first
    std::size_t clean_bytes = 0;
    std::size_t dirty_bytes = 0;
    std::size_t gathering_bytes = 0;  ///< of the dirty bytes
    std::size_t keys_in_flight = 0;
    std::vector<Trace> traces = std::vector<Trace>(16384);
    std::atomic<std::size_t> serials{0};
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
};

/// One array's clean chunks, or its shard indexes. The caller of all but `put` holds the cache's mutex.
class Shelf {
public:
    explicit Shelf(Cache& cache) : cache_(cache), serial_(++cache.serials) {}

    /// Null on a miss.
    const FetchedPtr* find(IndexView index);
    void put(IndexView index, FetchedPtr fetched);
    void erase(IndexView index);
    void clear();

    /// The bytes lately spent on reading this chunk past the cache.
    Cache::Trace& trace(IndexView index) { return cache_.trace(tag(index)); }
    [[nodiscard]] std::size_t tag(IndexView index) const { return IndexHash()(index) + serial_ * 0x9e3779b97f4a7c15U; }

private:
    Cache& cache_;
    std::size_t serial_;
    Cache::Items items_;
};

}  // namespace h5zarr
