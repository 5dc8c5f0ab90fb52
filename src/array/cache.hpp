#pragma once

#include <array>
#include <atomic>
#include <list>
#include <memory>

#include "array/chunk.hpp"
#include "base/mutex.hpp"
#include "select/grid.hpp"

namespace h5zarr {

/// The process's one lock on the Cache, on every CacheTable and on every WriteBack. There is only one, since any
/// array may evict another's chunks, or start to store them.
Mutex& cache_mutex();

/// The part of the cache that an entry is in. Each part evicts its least recently used entries first.
enum class Tier : std::uint8_t {
    main,      ///< may fill the cache
    trial,     ///< chunks that are not known to be wanted again: only the latest few are kept
    open_file  ///< each holds a descriptor
};

/// The process's budget of memory for chunks. It owns the clean entries. Dirty chunks belong to a WriteBack, which
/// reports their size.
class Cache {
public:
    /// What lately happened to a chunk or key that is not cached. A history may be forgotten at any time.
    struct History {
        std::size_t uncached_read_bytes = 0;  ///< what it has cost to read the chunk without caching it
        std::uint64_t missed_at = 0;          ///< the bytes of all misses, up to the chunk's last one
        std::size_t stored_size = 0;          ///< of a key, when this process last merged into it
        bool was_stored_whole = false;        ///< the key was stored because a write had filled it
    };

    static Cache& instance();
    static std::size_t limit();
    static void set_limit(std::uint64_t bytes) EXCLUDES(cache_mutex());

    [[nodiscard]] std::size_t dirty_bytes() const REQUIRES(cache_mutex()) { return dirty_bytes_; }
    [[nodiscard]] std::size_t used_bytes() const REQUIRES(cache_mutex()) { return clean_bytes_ + dirty_bytes_; }
    void add_dirty(std::size_t bytes) REQUIRES(cache_mutex()) { dirty_bytes_ += bytes; }
    void remove_dirty(std::size_t bytes) REQUIRES(cache_mutex()) { dirty_bytes_ -= bytes; }
    /// Drops the least recently used clean entries until all fits the limit, or none is left.
    void evict_clean() REQUIRES(cache_mutex());

    /// Lets the chunks on trial take as much as one read needs, if that is more than their usual share.
    void make_room_for_trial(std::size_t bytes) REQUIRES(cache_mutex());
    /// Closes the files that are kept open, but for the `count` that were used last.
    void keep_open_files(std::size_t count) REQUIRES(cache_mutex());
    [[nodiscard]] std::size_t open_files() const REQUIRES(cache_mutex());

    /// Notes a read of a chunk that is not cached. True if that was avoidable: a full cache would still have had it.
    bool note_miss(History& history, std::size_t bytes) REQUIRES(cache_mutex());
    /// The share of the latest misses that were avoidable.
    [[nodiscard]] double avoidable_share() const REQUIRES(cache_mutex()) { return avoidable_share_; }

    void count_hits(std::size_t count) REQUIRES(cache_mutex()) { hits_ += count; }
    void count_misses(std::size_t count) REQUIRES(cache_mutex()) { misses_ += count; }
    [[nodiscard]] std::string summary() const REQUIRES(cache_mutex());

private:
    template <class Value>
    friend class CacheTable;
    friend Mutex& cache_mutex();

    struct Entry;
    using Position = std::list<Entry>::iterator;

    struct Table {
        IndexMap<Position> entries;
        std::list<Position> order;  ///< least recently used first
        std::size_t bytes = 0;
        std::size_t limit = ~std::size_t{0};
    };

    struct Entry {
        std::shared_ptr<const void> value;
        std::size_t weight;
        Tier tier;
        Table* table = nullptr;
        const ChunkIndex* index = nullptr;  ///< its key in `table`
        std::list<Position>::iterator in_table{};
    };

    struct HistorySlot {
        std::size_t hash = 0;
        History history;
    };

    static constexpr std::size_t history_slots = 16384;

    /// Makes the entry the most recently used. Null on a miss.
    const Entry* find(Table& table, IndexView index) REQUIRES(cache_mutex());
    /// Takes a list of one entry, which the caller has allocated outside the lock.
    void insert(Table& table, IndexView index, std::list<Entry>& entry) REQUIRES(cache_mutex());
    void erase(Table& table, IndexView index) REQUIRES(cache_mutex());
    void remove(Position entry) REQUIRES(cache_mutex());
    void set_limit(Table& table, std::size_t bytes) REQUIRES(cache_mutex());
    std::list<Entry>& entries_in(Tier tier) REQUIRES(cache_mutex()) { return tiers_[static_cast<std::size_t>(tier)]; }
    History& history(std::size_t table_id, IndexView index) REQUIRES(cache_mutex());

    Mutex mutex_;
    std::atomic<std::size_t> tables_made_{0};
    std::array<std::list<Entry>, 3> tiers_ GUARDED_BY(cache_mutex());  ///< each least recently used first
    std::size_t clean_bytes_ GUARDED_BY(cache_mutex()) = 0;
    std::size_t trial_bytes_ GUARDED_BY(cache_mutex()) = 0;  ///< a part of `clean_bytes_`
    std::size_t trial_limit_ GUARDED_BY(cache_mutex()) = 0;
    std::uint64_t missed_bytes_ GUARDED_BY(cache_mutex()) = 0;
    double avoidable_share_ GUARDED_BY(cache_mutex()) = 0;
    std::size_t dirty_bytes_ GUARDED_BY(cache_mutex()) = 0;
    std::vector<HistorySlot> histories_ GUARDED_BY(cache_mutex()) = std::vector<HistorySlot>(history_slots);
    std::uint64_t hits_ GUARDED_BY(cache_mutex()) = 0;
    std::uint64_t misses_ GUARDED_BY(cache_mutex()) = 0;
};

/// One array's clean entries of one type, by chunk or key index. `Value::weight()` is the memory that one holds.
template <class Value>
class CacheTable {
public:
    CacheTable() = default;
    CacheTable(const CacheTable&) = delete;
    CacheTable& operator=(const CacheTable&) = delete;
    ~CacheTable() {
        const MutexLock lock(cache_mutex());
        clear();
    }

    /// Null on a miss. The value lives until the mutex is released.
    const Value* find(IndexView index) REQUIRES(cache_mutex()) {
        const Cache::Entry* entry = cache_.find(entries_, index);
        return entry == nullptr ? nullptr : static_cast<const Value*>(entry->value.get());
    }

    /// Like `find`, for a value that must outlive the lock.
    std::shared_ptr<const Value> share(IndexView index) REQUIRES(cache_mutex()) {
        const Cache::Entry* entry = cache_.find(entries_, index);
        return entry == nullptr ? nullptr : std::static_pointer_cast<const Value>(entry->value);
    }

    /// Does not keep a value for which the cache has no room.
    void put(IndexView index, std::shared_ptr<const Value> value, Tier tier = Tier::main) EXCLUDES(cache_mutex()) {
        const std::size_t weight = entry_overhead + value->weight();
        std::list<Cache::Entry> entry{{std::move(value), weight, tier}};
        const MutexLock lock(cache_mutex());
        cache_.insert(entries_, index, entry);
    }

    void erase(IndexView index) REQUIRES(cache_mutex()) { cache_.erase(entries_, index); }

    void clear() REQUIRES(cache_mutex()) {
        while (!entries_.order.empty()) cache_.remove(entries_.order.front());
    }

    /// Bounds this table's own entries.
    void set_limit(std::size_t bytes) REQUIRES(cache_mutex()) { cache_.set_limit(entries_, bytes); }

    Cache::History& history(IndexView index) REQUIRES(cache_mutex()) { return cache_.history(id_, index); }

private:
    Cache& cache_ = Cache::instance();
    std::size_t id_ = ++cache_.tables_made_;
    Cache::Table entries_ GUARDED_BY(cache_mutex());
};

}  // namespace h5zarr
