#include "array/pool.hpp"
#include "array/transfer.hpp"
#include "select/projection.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t write_mebibyte = std::size_t{1} << 20U;

/// Writes into drafts that exist. False if the call needs more than that; what it wrote is then written again.
bool write_to_drafts(Holdings& holdings, Hyperslab slab, const std::byte* in, IndexView given, const Mover& mover) {
    const Layout& layout = holdings.layout;
    const Coordinates strides = memory_strides(slab, given, mover.from_size);
    const std::lock_guard lock(holdings.cache.mutex);
    if (holdings.pending.has_failure()) return false;
    return for_each_chunk(slab, layout.grid, [&](IndexView index, std::span<const Cut> cuts) {
        PendingKey* pending = holdings.pending.find(layout.key_of(index));
        if (pending == nullptr || !pending->open) return false;
        const auto found = pending->open->drafts.find(index);
        if (found == pending->open->drafts.end()) return false;
        Draft& draft = found->second;
        walk_cuts(slab, cuts, strides, [&](const Lattice& lattice) {
            copy_to_chunk(lattice, draft.chunk.data(), in, mover);
            draft.changed.mark(lattice);
        });
        holdings.pending.touch(*pending);
        return draft.changed.is_full() == draft.counted_full;
    });
}

/// One write. It goes in waves of a few keys: their drafts are filled side by side, those that are due are handed
/// to the workers, and the calling thread helps to store them until the backlog allows the next wave.
class Writing {
public:
    Writing(Holdings& holdings, const Plan& plan, const std::byte* in, const Mover& mover)
        : holdings_(holdings),
          layout_(holdings.layout),
          plan_(plan),
          in_(in),
          mover_(mover),
          chunk_bytes_(volume(layout_.chunk_shape) * layout_.element_size() + entry_overhead) {}

    void write(std::span<const KeyParts> keys) {
        while (!keys.empty()) {
            std::size_t count = 0;
            for (std::size_t chunks = 0; count < keys.size() && !is_wave(chunks); ++count) {
                chunks += keys[count].parts.size();
            }
            write_wave(keys.first(count));
            keys = keys.subspan(count);
            WriteBack::drain(holdings_.cache, backlog(), false);
            holdings_.pending.check();
        }
    }

    void finish() {
        WriteBack::drain(holdings_.cache, backlog(), true);
        holdings_.pending.check();
    }

private:
    struct Target {
        std::size_t part;
        Batch* batch;
        Draft* draft;
        std::size_t weight = 0;
    };

    [[nodiscard]] bool is_wave(std::size_t chunks) const {
        const std::size_t bytes = chunks * chunk_bytes_;
        return bytes >= (chunks >= Pool::threads() ? 2 : 32) * write_mebibyte;
    }

    /// How many bytes may wait to be stored. Raw chunks are best stored while the processor's cache still has them. A
    /// call too large to be left behind only keeps the workers busy, which takes less fresh memory.
    [[nodiscard]] std::size_t backlog() const {
        if (layout_.store.is_remote()) return 96 * write_mebibyte;
        const std::size_t busy = std::min(Pool::threads() * chunk_bytes_ * layout_.slot_count, 128 * write_mebibyte);
        if (layout_.is_raw()) return std::max(busy, 4 * write_mebibyte);
        const bool is_large = plan_.parts() > 128 * write_mebibyte / chunk_bytes_;
        return std::max(busy, (is_large ? 12 : 32) * write_mebibyte);
    }

    void write_wave(std::span<const KeyParts> keys) {
        std::vector<WriteBack::Held> held;
        std::vector<Target> targets;
        Index elements = 0;
        for (const KeyParts& key : keys) {
            Batch& batch = *held.emplace_back(holdings_.pending.hold_to_write(key.key))->open;
            for (const std::size_t part : key.parts) {
                targets.push_back({part, &batch, &draft_of(batch, plan_.chunk(part))});
                elements += plan_.selected(part);
            }
        }
        const bool may_split = targets.size() < Pool::threads();
        const auto fill = [&](std::size_t i) { fill_draft(targets[i], may_split); };
        if (elements * layout_.element_size() >= write_mebibyte / 2) {
            Pool::instance().spread(targets.size(), fill);
        } else {
            for (std::size_t i = 0; i < targets.size(); ++i) fill(i);
        }
        for (const Target& target : targets) count_in_batch(target);
        for (const WriteBack::Held& pending : held) decide(*pending);
    }

    Draft& draft_of(Batch& batch, const Coordinates& index) const {
        if (const auto found = batch.drafts.find(IndexView(index)); found != batch.drafts.end()) return found->second;
        Draft draft{layout_.uninitialised(index), ChangeMask(layout_.elements(index))};
        return batch.drafts.emplace(index.to_vector(), std::move(draft)).first->second;
    }

    void fill_draft(Target& target, bool may_split) const {
        Draft& draft = *target.draft;
        const bool is_variable = layout_.metadata.type.is_variable();
        target.weight = draft.weight;
        if (target.weight == 0) target.weight = chunk_bytes_ + volume(layout_.chunk_shape) / 8;
        plan_.walk(target.part, [&](const Lattice& lattice) {
            if (is_variable) target.weight -= text_bytes(draft, lattice);
            copy_side_by_side(lattice, mover_.to_size, may_split,
                              [&](const Lattice& slice) { copy_to_chunk(slice, draft.chunk.data(), in_, mover_); });
            draft.changed.mark(lattice);
            if (is_variable) target.weight += text_bytes(draft, lattice);
        });
    }

    static std::size_t text_bytes(const Draft& draft, const Lattice& lattice) {
        std::size_t bytes = 0;
        for_each_row(lattice, [&](Index first, Index, Step step) {
            for (Index i = 0; i < step.count; ++i) bytes += draft.chunk.values[first + i * step.chunk].size();
        });
        return bytes;
    }

    static void count_in_batch(const Target& target) {
        Draft& draft = *target.draft;
        target.batch->weight += target.weight - std::exchange(draft.weight, target.weight);
        if (draft.changed.is_full() && !std::exchange(draft.counted_full, true)) ++target.batch->full_drafts;
    }

    /// A call that touches more than the cache holds keeps its first keys and stores the rest. If it kept the last,
    /// the next call like it would evict each key just before it needs it.
    void decide(PendingKey& pending) {
        if (pending.open->is_whole(layout_)) {
            holdings_.pending.make_due(pending, plan_.parts() * chunk_bytes_ <= Cache::limit() / 8);
            return;
        }
        kept_bytes_ += pending.open->weight;
        if (kept_bytes_ > WriteBack::gathering_limit()) holdings_.pending.make_due(pending, false);
    }

    Holdings& holdings_;
    const Layout& layout_;
    const Plan& plan_;
    const std::byte* in_;
    const Mover& mover_;
    std::size_t chunk_bytes_;
    std::size_t kept_bytes_ = 0;
};

}  // namespace

void write_selection(Holdings& holdings, const Selection& selection, const std::byte* in, IndexView strides,
                     const Mover& mover) {
    const Layout& layout = holdings.layout;
    const Index elements = element_count(selection, layout.grid.size());
    if (!layout.metadata.type.is_variable() && is_small_hyperslab(selection, elements, mover) &&
        write_to_drafts(holdings, std::get<Hyperslab>(selection), in, strides, mover)) {
        return;
    }
    holdings.pending.check();
    const auto plan = make_plan(selection, layout.metadata.shape, layout.grid, mover.from_size, strides);
    Writing writing(holdings, *plan, in, mover);
    for_each_key_group(layout, *plan, [&](std::span<KeyParts> keys) { writing.write(keys); });
    writing.finish();
}

}  // namespace h5zarr
