// A write copies the caller's elements into dirty chunks, which write_back.hpp then stores.
#include "array/io_strategy.hpp"
#include "array/transfer.hpp"
#include "select/projection.hpp"

namespace h5zarr {
namespace {

/// A wave this large is worth its hand-over to the workers, and still fits the processor's cache.
constexpr std::size_t usual_wave_bytes = std::size_t{2} << 20U;
/// A wave grows, up to this size, until it has a chunk for each thread.
constexpr std::size_t largest_wave_bytes = std::size_t{32} << 20U;
/// A call that writes at most this share of the cache may be one of many that rewrite the same keys.
constexpr std::size_t rewritten_share_of_cache = 8;

/// Writes into dirty chunks that exist. False if the call needs more than that; what it wrote is then written again.
bool write_to_dirty_chunks(TransferContext& context, Hyperslab slab, const std::byte* in, IndexView given,
                           const Mover& mover) {
    const Coordinates strides = memory_strides(slab, given, mover.from_size);
    const MutexLock lock(cache_mutex());
    if (context.write_back().has_failure()) return false;
    const auto write_chunk = [&](IndexView index, std::span<const Cut> cuts) {
        cache_mutex().assume_held();
        DirtyChunk* dirty = context.write_back().find_to_write(index);
        if (dirty == nullptr) return false;
        walk_cuts(slab, cuts, strides, [&](const Lattice& lattice) {
            copy_to_chunk(lattice, dirty->chunk.data(), in, mover);
            dirty->changed.mark(lattice);
        });
        return dirty->changed.is_full() == dirty->counted_full;
    };
    return for_each_chunk(slab, context.layout().grid(), write_chunk);
}

/// Counts a dirty chunk in its batch, with the weight that it now has.
void count_in_batch(Batch& batch, DirtyChunk& dirty, std::size_t weight) {
    batch.weight += weight - std::exchange(dirty.weight, weight);
    if (dirty.changed.is_full() && !std::exchange(dirty.counted_full, true)) ++batch.full_chunks;
}

/// Helps the workers until the backlog allows more to be written.
void keep_pace(const Layout& layout, bool needs_coding) {
    WriteBack::store_oldest(0);
    WriteBack::wait_for_backlog(layout.io().write_backlog(layout, needs_coding));
}

/// One write. It goes in waves of a few keys: their chunks are filled in parallel, the keys that are due are handed
/// to the workers, and the calling thread helps to store them until the backlog allows the next wave.
class SelectionWriter {
public:
    SelectionWriter(TransferContext& context, const Plan& plan, const std::byte* in, const Mover& mover)
        : write_back_(context.write_back()),
          layout_(context.layout()),
          plan_(plan),
          in_(in),
          mover_(mover),
          chunk_bytes_(volume(layout_.chunk_shape()) * layout_.element_size() + entry_overhead) {}

    void write(std::span<const KeyParts> keys) {
        while (!keys.empty()) {
            std::size_t count = 0;
            for (std::size_t chunks = 0; count < keys.size() && !fills_wave(chunks); ++count) {
                chunks += keys[count].parts.size();
            }
            write_wave(keys.first(count));
            keys = keys.subspan(count);
            keep_pace(layout_, !layout_.is_raw());
            write_back_.check();
        }
    }

private:
    /// One part of the plan, and where it goes.
    struct Target {
        std::size_t part;
        Batch* batch;
        DirtyChunk* dirty;
        std::size_t weight = 0;  ///< of the dirty chunk, after this write
    };

    [[nodiscard]] bool fills_wave(std::size_t chunks) const {
        return chunks * chunk_bytes_ >= (chunks >= Pool::threads() ? usual_wave_bytes : largest_wave_bytes);
    }

    void write_wave(std::span<const KeyParts> keys) {
        WriteBack::PinnedKeys pinned(write_back_);
        std::vector<const Batch*> batches;
        std::vector<Target> targets;
        Index elements = 0;
        for (const KeyParts& key : keys) {
            Batch& batch = pinned.pin_to_write(key.key);
            batches.push_back(&batch);
            for (const std::size_t part : key.parts) {
                targets.push_back({part, &batch, &find_or_add(batch, plan_.chunk(part))});
                elements += plan_.selected(part);
            }
        }
        const bool may_split = targets.size() < Pool::threads();
        for_each_copy(targets.size(), elements * layout_.element_size(),
                      [&](std::size_t i) { copy_in(targets[i], may_split); });
        auto target = targets.begin();
        for (std::size_t i = 0; i < keys.size(); ++i) {
            std::size_t touched_bytes = 0;
            for (const auto end = target + std::ssize(keys[i].parts); target != end; ++target) {
                count_in_batch(*target->batch, *target->dirty, target->weight);
                touched_bytes += target->weight;
            }
            decide_if_due(pinned, i, *batches[i], touched_bytes);
        }
        pinned.release_and_store();
    }

    DirtyChunk& find_or_add(Batch& batch, const Coordinates& index) const {
        if (const auto found = batch.chunks.find(IndexView(index)); found != batch.chunks.end()) return found->second;
        DirtyChunk dirty{layout_.uninitialised(index), ChangeMask(layout_.elements(index))};
        return batch.chunks.emplace(index.to_vector(), std::move(dirty)).first->second;
    }

    void copy_in(Target& target, bool may_split) const {
        DirtyChunk& dirty = *target.dirty;
        const bool is_variable = layout_.metadata().type.is_variable();
        const std::size_t mask_bytes = volume(layout_.chunk_shape()) / 8;
        target.weight = dirty.weight != 0 ? dirty.weight : chunk_bytes_ + mask_bytes;
        if (dirty.encoded) {
            const Coordinates index = plan_.chunk(target.part);
            const bool is_replaced = is_whole_chunk(target.part);
            dirty.chunk = is_replaced ? layout_.uninitialised(index) : dirty.encoded->decode(layout_, index);
            dirty.encoded.reset();
            target.weight = dirty.chunk.weight() + entry_overhead;
        }
        plan_.walk(target.part, [&](const Lattice& lattice) {
            if (is_variable) target.weight -= text_bytes(dirty, lattice);
            copy_in_parallel(lattice, mover_.to_size, may_split,
                             [&](const Lattice& slice) { copy_to_chunk(slice, dirty.chunk.data(), in_, mover_); });
            dirty.changed.mark(lattice);
            if (is_variable) target.weight += text_bytes(dirty, lattice);
        });
    }

    static std::size_t text_bytes(const DirtyChunk& dirty, const Lattice& lattice) {
        std::size_t bytes = 0;
        for_each_row(lattice, [&](Index first, Index, Step step) {
            for (Index i = 0; i < step.count; ++i) bytes += dirty.chunk.values[first + i * step.chunk].size();
        });
        return bytes;
    }

    [[nodiscard]] bool is_whole_chunk(std::size_t part) const {
        ChangeMask written(layout_.elements(plan_.chunk(part)));
        plan_.walk(part, [&](const Lattice& lattice) { written.mark(lattice); });
        return written.is_full();
    }

    /// A whole key is due. Of the others, a call that touches more than the cache holds keeps the first and stores the
    /// rest. If it kept the last, the next call like it would evict each key just before it needs it.
    void decide_if_due(WriteBack::PinnedKeys& pinned, std::size_t number, const Batch& batch,
                       std::size_t touched_bytes) {
        const bool is_oversized = pinned.decide_if_oversized(number, touched_bytes);
        if (batch.is_whole(layout_)) {
            const bool may_be_rewritten = plan_.parts() * chunk_bytes_ <= Cache::limit() / rewritten_share_of_cache;
            return may_be_rewritten ? pinned.make_due_once(number) : pinned.make_due(number);
        }
        const bool has_room = is_oversized ? ++kept_oversized_ <= WriteBack::most_oversized_keys
                                           : (kept_bytes_ += batch.weight) <= WriteBack::open_limit();
        if (!has_room) pinned.make_due(number);
    }

    WriteBack& write_back_;
    const Layout& layout_;
    const Plan& plan_;
    const std::byte* in_;
    const Mover& mover_;
    std::size_t chunk_bytes_;
    std::size_t kept_bytes_ = 0;
    std::size_t kept_oversized_ = 0;
};

}  // namespace

void write_selection(TransferContext& context, const Selection& selection, const std::byte* in, IndexView strides,
                     const Mover& mover) {
    const Layout& layout = context.layout();
    const Index elements = element_count(selection, layout.grid().size());
    if (!layout.metadata().type.is_variable() && is_small_hyperslab(selection, elements, mover) &&
        write_to_dirty_chunks(context, std::get<Hyperslab>(selection), in, strides, mover)) {
        return;
    }
    context.write_back().check();
    const auto plan = make_plan(selection, layout.metadata().shape, layout.grid(), mover.from_size, strides);
    SelectionWriter writer(context, *plan, in, mover);
    for_each_key_group(layout, *plan, [&](std::span<KeyParts> keys) { writer.write(keys); });
    WriteBack::wait_for_cache_limit();
    context.write_back().check();
}

void write_encoded_chunk(TransferContext& context, IndexView index, EncodedChunk encoded) {
    const Layout& layout = context.layout();
    context.write_back().check();
    WriteBack::PinnedKeys pinned(context.write_back());
    Batch& batch = pinned.pin_to_write(layout.key_of(index));
    // A chunk that may yet be refused must not take the place of values that wait.
    if (batch.chunks.contains(index)) encoded.prepare(layout, index);
    const bool needs_coding = encoded.transcode != nullptr;
    const ChangeMask unchanged(layout.elements(index));
    DirtyChunk& dirty = batch.chunks.try_emplace({index.begin(), index.end()}, DirtyChunk{{}, unchanged}).first->second;
    Lattice all(0, 0);
    all.nest({layout.elements(index), 1, 0});
    dirty.changed.mark(all);
    dirty.chunk = {};
    count_in_batch(batch, dirty, encoded.bytes.size() + entry_overhead);
    dirty.encoded = std::move(encoded);
    pinned.decide_if_oversized(0, 0);
    if (batch.is_whole(layout)) pinned.make_due(0);
    pinned.release_and_store();
    keep_pace(layout, needs_coding);
    WriteBack::wait_for_cache_limit();
    context.write_back().check();
}

}  // namespace h5zarr
