#include "array/cache.hpp"

#include "array/array.hpp"
#include "array/pool.hpp"
#include "base/per_process.hpp"

namespace h5zarr {
namespace {

constinit std::atomic<std::size_t> cache_setting{std::size_t{256} << 20U};

}  // namespace

Cache& Cache::instance() { return per_process<Cache>(); }

std::size_t Cache::limit() { return cache_setting.load(std::memory_order_relaxed); }

void Cache::set_limit(std::uint64_t bytes) {
    cache_setting = bytes;
    Cache& cache = instance();
    const std::lock_guard lock(cache.mutex);
    cache.evict_clean();
}

void Cache::remove(std::list<Item>::iterator item) {
    clean_bytes -= item->weight;
    item->home->erase(item->home->find(*item->index));
    clean.erase(item);
}

void Cache::evict_clean() {
    while (!clean.empty() && clean_bytes + dirty_bytes > limit()) remove(clean.begin());
}

Cache::Trace& Cache::trace(std::size_t tag) {
    Trace& found = traces[tag % traces.size()];
    if (found.tag != tag) found = {tag, 0};
    return found;
}

const FetchedPtr* Shelf::find(IndexView index) {
    const auto found = items_.find(index);
    if (found == items_.end()) return nullptr;
    cache_.clean.splice(cache_.clean.end(), cache_.clean, found->second);
    return &found->second->fetched;
}

void Shelf::put(IndexView index, FetchedPtr fetched) {
    const std::size_t weight = entry_overhead + fetched->chunk.weight() + fetched->slots.size() * sizeof(ShardSlot);
    std::list<Cache::Item> item{{std::move(fetched), weight, &items_, nullptr}};
    const std::lock_guard lock(cache_.mutex);
    erase(index);
    if (weight + cache_.dirty_bytes > Cache::limit()) return;
    item.front().index = &items_.emplace(ChunkIndex(index.begin(), index.end()), item.begin()).first->first;
    cache_.clean.splice(cache_.clean.end(), item);
    cache_.clean_bytes += weight;
    cache_.evict_clean();
}

void Shelf::erase(IndexView index) {
    if (const auto found = items_.find(index); found != items_.end()) cache_.remove(found->second);
}

void Shelf::clear() {
    while (!items_.empty()) cache_.remove(items_.begin()->second);
}

void configure_engine(const Options& options) {
    Pool::configure(options.threads, options.requests);
    Cache::set_limit(options.cache_bytes);
}

std::string cache_summary() {
    Cache& cache = Cache::instance();
    const std::lock_guard lock(cache.mutex);
    return concat(cache.hits, " cache hits, ", cache.misses, " misses");
}

}  // namespace h5zarr
