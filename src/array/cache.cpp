#include "array/cache.hpp"

#include "array/array.hpp"
#include "array/pool.hpp"
#include "base/per_process.hpp"

namespace h5zarr {
namespace {

constinit std::atomic<std::size_t> cache_setting{std::size_t{256} << 20U};

}  // namespace

Mutex& cache_mutex() { return Cache::instance().mutex_; }

Cache& Cache::instance() { return per_process<Cache>(); }

std::size_t Cache::limit() { return cache_setting.load(std::memory_order_relaxed); }

void Cache::set_limit(std::uint64_t bytes) {
    cache_setting = bytes;
    const MutexLock lock(cache_mutex());
    instance().evict_clean();
}

void Cache::evict_clean() {
    while (!clean_.empty() && used_bytes() > limit()) remove(clean_.begin());
}

std::string Cache::summary() const { return concat(hits_, " cache hits, ", misses_, " misses"); }

const Cache::Entry* Cache::find(Table& table, IndexView index) {
    const auto found = table.find(index);
    if (found == table.end()) return nullptr;
    clean_.splice(clean_.end(), clean_, found->second);
    return &*found->second;
}

void Cache::insert(Table& table, IndexView index, std::list<Entry>& entry) {
    const std::size_t weight = entry.front().weight;
    erase(table, index);
    if (weight + dirty_bytes_ > limit()) return;
    entry.front().table = &table;
    entry.front().index = &table.emplace(ChunkIndex(index.begin(), index.end()), entry.begin()).first->first;
    clean_.splice(clean_.end(), entry);
    clean_bytes_ += weight;
    evict_clean();
}

void Cache::erase(Table& table, IndexView index) {
    if (const auto found = table.find(index); found != table.end()) remove(found->second);
}

void Cache::remove(std::list<Entry>::iterator entry) {
    clean_bytes_ -= entry->weight;
    entry->table->erase(entry->table->find(*entry->index));
    clean_.erase(entry);
}

Cache::History& Cache::history(std::size_t table_id, IndexView index) {
    const std::size_t hash = IndexHash()(index) + table_id * 0x9e3779b97f4a7c15U;
    HistorySlot& slot = histories_[hash % history_slots];
    if (slot.hash != hash) slot = {hash, {}};
    return slot.history;
}

void configure_engine(const Options& options) {
    Pool::configure(options.threads, options.requests);
    Cache::set_limit(options.cache_bytes);
}

std::string cache_summary() {
    const MutexLock lock(cache_mutex());
    return Cache::instance().summary();
}

}  // namespace h5zarr
