// A read takes stored values from the cache or the store, then lays this process's waiting writes over them.
#include "array/pool.hpp"
#include "array/reading.hpp"
#include "select/projection.hpp"

namespace h5zarr {
namespace {

const Draft* find_draft(const std::unique_ptr<Batch>& batch, IndexView index) {
    if (!batch) return nullptr;
    const auto found = batch->drafts.find(index);
    return found == batch->drafts.end() ? nullptr : &found->second;
}

/// Reads what is in memory. False if the call needs more than that; what it read is then read again.
bool read_from_cache(Holdings& holdings, Hyperslab slab, std::byte* out, IndexView given, const Mover& mover) {
    const Layout& layout = holdings.layout;
    const Coordinates strides = memory_strides(slab, given, mover.to_size);
    const std::lock_guard lock(holdings.cache.mutex);
    std::uint64_t hits = 0;
    const bool done = for_each_chunk(slab, layout.grid, [&](IndexView index, std::span<const Cut> cuts) {
        const PendingKey* pending = holdings.pending.find(layout.key_of(index));
        if (pending != nullptr && pending->sealed) return false;
        const Draft* draft = pending != nullptr ? find_draft(pending->open, index) : nullptr;
        const FetchedPtr* stored = holdings.chunks.find(index);
        bool served = true;
        walk_cuts(slab, cuts, strides, [&](const Lattice& lattice) {
            if (stored == nullptr) {
                served = served && draft != nullptr && draft->changed.covers(lattice);
            } else if ((*stored)->exists) {
                copy_from_chunk(lattice, (*stored)->chunk.data(), out, mover);
            } else {
                fill_memory(lattice, layout.fill_element(), out, mover);
            }
            if (served && draft != nullptr) draft->changed.copy_changed(lattice, draft->chunk.data(), out, mover);
        });
        ++hits;
        return served;
    });
    if (done) holdings.cache.hits += hits;
    return done;
}

/// Decides which chunks of one read are worth caching. A chunk is kept at once where more of it is likely to be
/// wanted, and otherwise when reading it past the cache has cost as much as loading it would. A read that touches
/// more than the cache holds keeps its first chunks: if it kept the last, the next one like it would hit none.
class Admission {
public:
    Admission(const Reading& reading, bool is_dense, bool keeps_all)
        : reading_(reading),
          is_dense_(is_dense),
          keeps_all_(keeps_all),
          is_modest_(reading.plan.parts() <= Cache::limit() / 2 / reading.layout.decoded_size(reading.plan.chunk(0))) {}

    void count_hit(IndexView index) { used_ += reading_.layout.decoded_size(index) + entry_overhead; }
    [[nodiscard]] std::size_t used() const { return used_; }

    /// Needs the cache's mutex.
    bool admits(std::size_t part, IndexView index) {
        const std::size_t size = reading_.layout.decoded_size(index);
        if (!keeps_all_ && (used_ + size + entry_overhead > Cache::limit() || !is_worth(part, index, size)))
            return false;
        count_hit(index);
        return true;
    }

private:
    [[nodiscard]] bool is_worth(std::size_t part, IndexView index, std::size_t size) const {
        const Layout& layout = reading_.layout;
        const bool is_proven = reading_.holdings.chunks.trace(index).bytes >= size;
        if (reading_.plan.selected(part) >= layout.elements_inside(index)) return is_proven && is_modest_;
        if (is_proven || layout.store.is_remote()) return true;
        const bool reads_in_place = layout.is_raw() && size > std::size_t{32} << 10U;
        return !reads_in_place && (is_dense_ || is_modest_);
    }

    const Reading& reading_;
    bool is_dense_;
    bool keeps_all_;
    bool is_modest_;
    std::size_t used_ = 0;
};

/// Delivers the cached parts of some keys, and fetches the others.
void read_stored(Reading& reading, Admission& admission, std::span<KeyParts> keys) {
    Holdings& holdings = reading.holdings;
    const Plan& plan = reading.plan;
    std::vector<std::pair<std::size_t, FetchedPtr>> hits;
    std::vector<KeyParts> misses;
    Index hit_elements = 0;
    {
        const std::lock_guard lock(holdings.cache.mutex);
        for (KeyParts& key : keys) {
            std::erase_if(key.parts, [&](std::size_t part) {
                const Coordinates index = plan.chunk(part);
                const FetchedPtr* stored = holdings.chunks.find(index);
                if (stored == nullptr) return false;
                hits.emplace_back(part, *stored);
                hit_elements += plan.selected(part);
                admission.count_hit(index);
                return true;
            });
            if (!key.parts.empty()) misses.push_back(std::move(key));
        }
        holdings.cache.hits += hits.size();
        for (const KeyParts& key : misses) {
            holdings.cache.misses += key.parts.size();
            for (const std::size_t part : key.parts) reading.kept[part] = admission.admits(part, plan.chunk(part));
        }
    }
    const auto deliver = [&](std::size_t i) { reading.deliver(hits[i].first, *hits[i].second); };
    if (hit_elements >= 100'000) {
        Pool::instance().spread(hits.size(), deliver);
    } else {
        for (std::size_t i = 0; i < hits.size(); ++i) deliver(i);
    }
    hits.clear();
    if (misses.empty()) return;
    WriteBack::shed(holdings.cache, std::min(admission.used(), Cache::limit() / 2));
    (holdings.layout.store.is_remote() ? fetch_remote : fetch_local)(reading, misses);
}

/// The waiting writes that one read meets, held until it has seen them.
class Overlay {
public:
    /// Takes out of `keys` the parts that need nothing stored.
    Overlay(Holdings& holdings, const Plan& plan, std::span<KeyParts> keys) : plan_(plan) {
        if (holdings.pending.is_empty()) return;
        for (KeyParts& key : keys) {
            WriteBack::Held pending = holdings.pending.hold_to_read(key.key);
            if (!pending) continue;
            std::erase_if(key.parts, [&](std::size_t part) {
                const bool covered_earlier = add(part, pending->sealed);
                return add(part, pending->open) || covered_earlier;
            });
            held_.push_back(std::move(pending));
        }
    }

    void apply(std::byte* out, const Mover& mover) const {
        for (const auto& [part, draft] : layers_) {
            const Draft& layer = *draft;
            plan_.walk(part, [&](const Lattice& lattice) {
                layer.changed.copy_changed(lattice, layer.chunk.data(), out, mover);
            });
        }
    }

private:
    /// Whether the batch has all of the part's elements.
    bool add(std::size_t part, const std::unique_ptr<Batch>& batch) {
        const Draft* draft = find_draft(batch, plan_.chunk(part));
        if (draft == nullptr) return false;
        layers_.emplace_back(part, draft);
        bool covered = true;
        plan_.walk(part, [&](const Lattice& lattice) { covered = covered && draft->changed.covers(lattice); });
        return covered;
    }

    const Plan& plan_;
    std::vector<WriteBack::Held> held_;
    std::vector<std::pair<std::size_t, const Draft*>> layers_;
};

bool is_one_box(const Selection& selection) {
    const auto* slab = std::get_if<Hyperslab>(&selection);
    return slab != nullptr &&
           std::ranges::all_of(*slab, [](const Span& span) { return span.count == 1 || span.stride == span.block; });
}

}  // namespace

void read_selection(Holdings& holdings, const Selection& selection, std::byte* out, IndexView strides,
                    const Mover& mover) {
    const Layout& layout = holdings.layout;
    const Index elements = element_count(selection, layout.grid.size());
    if (is_small_hyperslab(selection, elements, mover) &&
        read_from_cache(holdings, std::get<Hyperslab>(selection), out, strides, mover)) {
        return;
    }
    const auto plan = make_plan(selection, layout.metadata.shape, layout.grid, mover.to_size, strides);
    Reading reading(holdings, *plan, out, mover, nullptr);
    if (strides.empty()) reading.packed_output = {out, elements * mover.to_size};
    prepare_to_fill(reading.packed_output);
    Admission admission(reading, is_one_box(selection), false);
    for_each_key_group(layout, *plan, [&](std::span<KeyParts> keys) {
        const Overlay overlay(holdings, *plan, keys);
        read_stored(reading, admission, keys);
        overlay.apply(out, mover);
    });
}

void prefetch(Holdings& holdings, Hyperslab slab, const std::atomic<bool>& cancelled) {
    const Layout& layout = holdings.layout;
    const auto plan = make_plan(slab, layout.metadata.shape, layout.grid, layout.element_size());
    Reading reading(holdings, *plan, nullptr, layout.same, &cancelled);
    Admission admission(reading, true, true);
    for_each_key_group(layout, *plan, [&](std::span<KeyParts> keys) { read_stored(reading, admission, keys); });
}

}  // namespace h5zarr
