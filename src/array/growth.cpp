#include "array/growth.hpp"

#include <algorithm>

namespace h5zarr {
namespace {

/// Past this much bookkeeping, the elements added so far count as this process's own, and are no longer checked.
/// Two appenders clash long before that.
constexpr std::size_t most_bookkeeping_bytes = std::size_t{16} << 20U;

}  // namespace

Growth::Growth(const Layout& layout, const Shape& saved_shape)
    : layout_(layout),
      unsaved_{saved_shape, layout.metadata().shape},
      added_{layout.metadata().shape, layout.metadata().shape},
      filled_(saved_shape) {}

void Growth::grow(const Shape& shape) {
    const MutexLock lock(mutex_);
    unsaved_.outer = added_.outer = shape;
}

void Growth::note_write(Hyperslab slab) {
    const Shape& shape = layout_.metadata().shape;
    const auto is_whole = [&](std::size_t d) { return slab[d].size() == shape[d]; };
    const MutexLock lock(mutex_);
    for (std::size_t d = 0; d < slab.size(); ++d) {
        const Span& span = slab[d];
        if (filled_[d] == shape[d] || span.start > filled_[d] || (span.count > 1 && span.stride != span.block))
            continue;
        bool has_whole_rows = true;
        for (std::size_t k = 0; k < slab.size(); ++k) has_whole_rows = has_whole_rows && (k == d || is_whole(k));
        if (has_whole_rows) filled_[d] = std::max(filled_[d], span.start + span.size());
    }
}

void Growth::check_lease() {
    const MutexLock lock(lease_mutex_);
    if (lease_) lease_->check();
}

bool Growth::release_lease() {
    const MutexLock lock(mutex_);
    const MutexLock lease_lock(lease_mutex_);
    filled_ = unsaved_.inner = unsaved_.outer;
    if (!lease_) return false;
    // A program that has flushed growth twice is likely to go on, so its lease is kept at hand.
    if (std::exchange(has_released_, true) && lease_->pause()) paused_lease_ = std::move(lease_);
    lease_.reset();
    return true;
}

void Growth::reset(const Shape& shape) {
    grow(shape);
    release_lease();
    const MutexLock lock(mutex_);
    added_.inner = shape;
    stored_.clear();
    stored_bytes_ = 0;
}

void Growth::before_storing(IndexView key) {
    if (const MutexLock lock(mutex_); !unsaved_.meets(key, layout_.metadata().chunk_shape)) return;
    const MutexLock lock(lease_mutex_);
    if (lease_) return;
    if (std::unique_ptr<Lease> paused = std::move(paused_lease_); paused && paused->resume())
        lease_ = std::move(paused);
    if (!lease_) lease_ = layout_.store().take_lease(join_key(layout_.path(), growing_lease));
}

bool Growth::has_new_elements(const Batch& batch) {
    const MutexLock lock(mutex_);
    return std::ranges::any_of(batch.chunks, [&](const auto& entry) REQUIRES(mutex_) {
        if (!added_.meets(entry.first, layout_.chunk_shape())) return false;
        const auto own = stored_.find(entry.first);
        return own == stored_.end() || own->second;
    });
}

void Growth::fail_as_conflict(IndexView index) const {
    fail(Fault::other, layout_.store_key(layout_.key_of(index)),
         ": another writer has filled the rows that this one added by growing the array, as when "
         "two append at once. Its values are kept, and these are not stored. To overwrite rows that others have "
         "filled, call H5Drefresh first");
}

void Growth::require_unwritten(IndexView index, const Batch& batch, const Chunk& stored, const Shape& stored_shape) {
    const DirtyChunk& dirty = batch.chunks.find(index)->second;
    MutexLock lock(mutex_);
    const auto found = stored_.find(index);
    if (found != stored_.end() && !found->second) return;
    const ChangeMask own = found == stored_.end() ? ChangeMask(layout_.elements(index)) : *found->second;
    const OuterRegion added = added_;
    // Another writer's appended fill values look unwritten. But if the growth that it has saved lies wholly within rows
    // that this process fills, then it has appended there too, and that is a conflict whatever the values are.
    const OuterRegion taken{unsaved_.inner, stored_shape};
    const bool is_appended =
        stored_shape != taken.inner && std::ranges::equal(stored_shape, filled_, std::less_equal<>());
    lock.unlock();

    FillTest test(layout_, index, stored);
    const Chunk decoded = batch.may_be_stored && dirty.encoded ? dirty.encoded->decode(layout_, index) : Chunk();
    const Chunk& written = dirty.encoded ? decoded : dirty.chunk;
    const auto check = [&](Index first, Index count) {
        if (batch.may_be_stored && is_same_run(layout_, stored, written, first, count)) return;
        if (!test.is_unwritten(first, count)) fail_as_conflict(index);
    };
    const auto for_each_new_run = [&](const OuterRegion& region, FunctionRef<void(Index, Index)> visit) {
        region.for_each_box(index, layout_.chunk_shape(), [&](const Lattice& box) {
            for_each_run(box, [&](Index first, Index count) {
                dirty.changed.for_each_run(true, first, count, [&](Index start, Index length) {
                    own.for_each_run(false, start, length, visit);
                });
            });
        });
    };
    for_each_new_run(added, check);
    if (is_appended && !batch.may_be_stored) for_each_new_run(taken, [&](Index, Index) { fail_as_conflict(index); });
}

/// A chunk's elements, less those past the end of a dimension that has not grown.
Index Growth::elements_to_fill(IndexView index) const {
    Index count = 1;
    for (std::size_t d = 0; d < index.size(); ++d) {
        const Index edge = layout_.chunk_shape()[d];
        count *= added_.inner[d] < added_.outer[d] ? edge : std::min(edge, added_.outer[d] - index[d] * edge);
    }
    return count;
}

void Growth::note_stored(const Batch& batch) {
    const MutexLock lock(mutex_);
    for (const auto& [index, dirty] : batch.chunks) {
        if (!added_.meets(index, layout_.chunk_shape())) continue;
        const auto [entry, is_first] = stored_.try_emplace(index, ChangeMask(layout_.elements(index)));
        std::optional<ChangeMask>& own = entry->second;
        if (is_first) stored_bytes_ += entry_overhead;
        if (!own) continue;
        stored_bytes_ -= own->weight();
        own->add(dirty.changed);
        if (own->count() >= elements_to_fill(index)) own.reset();
        stored_bytes_ += own ? own->weight() : 0;
    }
    if (stored_bytes_ <= most_bookkeeping_bytes) return;
    added_.inner = added_.outer;
    stored_.clear();
    stored_bytes_ = 0;
}

}  // namespace h5zarr
