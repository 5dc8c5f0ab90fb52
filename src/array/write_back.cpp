#include "array/write_back.hpp"

#include "array/io_strategy.hpp"
#include "base/interrupt.hpp"
#include "base/per_process.hpp"

namespace h5zarr {
namespace {

DirtyChunk* find_in_batch(const std::unique_ptr<Batch>& batch, IndexView chunk) {
    if (!batch) return nullptr;
    const auto found = batch->chunks.find(chunk);
    return found == batch->chunks.end() ? nullptr : &found->second;
}

}  // namespace

WriteBack::PinnedKeys::~PinnedKeys() { unpin_all(false); }

void WriteBack::PinnedKeys::pin(PendingKey& pending) {
    keys_.push_back(&pending);
    owner_.dequeue(pending);
    pending.is_pinned = true;
}

Batch& WriteBack::PinnedKeys::pin_to_write(IndexView key) {
    const MutexLock lock(cache_mutex());
    const auto entry = owner_.keys_.try_emplace(ChunkIndex(key.begin(), key.end())).first;
    PendingKey& pending = entry->second;
    pending.owner = &owner_;
    pending.key = entry->first;
    if (!pending.open) pending.open = std::make_unique<Batch>();
    pin(pending);
    return *pending.open;
}

bool WriteBack::PinnedKeys::pin_to_read(IndexView key) {
    MutexLock lock(cache_mutex());
    PendingKey* pending = owner_.find(key);
    if (pending == nullptr) return false;
    pin(*pending);
    lock.unlock();
    Pool::instance().help_until([&] {
        const MutexLock again(cache_mutex());
        return !pending->sealed || pending->has_failed;
    });
    return true;
}

WriteBack::DirtyVersions WriteBack::PinnedKeys::versions_of(IndexView chunk) const {
    return {find_in_batch(keys_.back()->sealed, chunk), find_in_batch(keys_.back()->open, chunk)};
}

bool WriteBack::PinnedKeys::decide_if_oversized(std::size_t number, std::size_t touched_bytes) {
    const MutexLock lock(cache_mutex());
    PendingKey& pending = *keys_[number];
    const std::size_t weight = pending.open->weight;
    if (Cache::limit() == 0 || weight <= open_limit() / 2) return pending.is_oversized = false;
    // Storing the key would free no memory for long if the next write like this one needs as much again. Nor does it
    // pay while the batch is smaller than the shard that a merge reads: filling that would take quadratic time.
    const std::size_t stored_size = owner_.clean_.shard_indexes.history(pending.key).stored_size;
    return pending.is_oversized = touched_bytes > std::max(open_limit(), weight) / 2 || weight < stored_size;
}

void WriteBack::PinnedKeys::make_due(std::size_t number) {
    const MutexLock lock(cache_mutex());
    keys_[number]->is_due = true;
}

void WriteBack::PinnedKeys::make_due_once(std::size_t number) {
    const MutexLock lock(cache_mutex());
    PendingKey& pending = *keys_[number];
    if (!std::exchange(owner_.clean_.shard_indexes.history(pending.key).was_stored_whole, true)) pending.is_due = true;
}

void WriteBack::PinnedKeys::release_and_store() { unpin_all(true); }

void WriteBack::PinnedKeys::unpin_all(bool starts_writes) {
    if (keys_.empty()) return;
    const MutexLock lock(cache_mutex());
    for (PendingKey*& pinned : keys_) {
        if (pinned == nullptr) continue;  // an earlier call got this far, and ran out of memory
        PendingKey& pending = *std::exchange(pinned, nullptr);
        owner_.cache_.remove_dirty(pending.open_bytes);
        pending.open_bytes = pending.open && !pending.is_oversized ? pending.open->weight : 0;
        owner_.cache_.add_dirty(pending.open_bytes);
        pending.is_pinned = false;
        pending.is_due = pending.is_due && starts_writes;
        owner_.advance(pending);
    }
    keys_.clear();
}

WriteBack::WriteBack(const CommitTarget& target, ArrayCache& clean)
    : queue_(per_process<Queue>()), target_(target), clean_(clean) {}

WriteBack::~WriteBack() {
    MutexLock lock(cache_mutex());
    if (keys_.empty()) return;
    for (auto& [key, pending] : keys_) {
        dequeue(pending);
        cache_.remove_dirty(std::exchange(pending.open_bytes, 0));
        pending.open.reset();
    }
    lock.unlock();
    wait();
    lock.lock();
    for (const auto& [key, pending] : keys_) cache_.remove_dirty(pending.sealed ? pending.sealed->weight : 0);
}

WriteBack::PendingKey* WriteBack::find(IndexView key) {
    const auto found = keys_.find(key);
    return found == keys_.end() ? nullptr : &found->second;
}

std::optional<const DirtyChunk*> WriteBack::find_to_read(IndexView chunk) {
    const PendingKey* pending = find(target_.layout.key_of(chunk));
    if (pending != nullptr && pending->sealed) return std::nullopt;
    const DirtyChunk* dirty = pending == nullptr ? nullptr : find_in_batch(pending->open, chunk);
    if (dirty != nullptr && dirty->encoded) return std::nullopt;
    return dirty;
}

DirtyChunk* WriteBack::find_to_write(IndexView chunk) {
    PendingKey* pending = find(target_.layout.key_of(chunk));
    if (pending == nullptr) return nullptr;
    std::list<PendingKey*>& list = queue_.list_of(*pending);
    if (pending->queue_position) list.splice(list.end(), list, *pending->queue_position);
    DirtyChunk* dirty = find_in_batch(pending->open, chunk);
    return dirty != nullptr && dirty->encoded ? nullptr : dirty;
}

bool WriteBack::is_empty() {
    const MutexLock lock(cache_mutex());
    return keys_.empty();
}

std::vector<ChunkIndex> WriteBack::keys() {
    const MutexLock lock(cache_mutex());
    std::vector<ChunkIndex> waiting;
    waiting.reserve(keys_.size());
    for (const auto& entry : keys_) waiting.push_back(entry.first);
    return waiting;
}

void WriteBack::dequeue(PendingKey& pending) {
    if (!pending.queue_position) return;
    queue_.list_of(pending).erase(*pending.queue_position);
    queue_.bytes -= pending.open_bytes;
    pending.queue_position.reset();
}

void WriteBack::advance(PendingKey& pending) {
    if (pending.is_pinned) return;
    if (!pending.open) {
        if (!pending.sealed) keys_.erase(keys_.find(pending.key));
    } else if (pending.is_due) {
        dequeue(pending);
        if (pending.sealed) return;
        pending.sealed = std::move(pending.open);
        cache_.add_dirty(pending.sealed->weight - std::exchange(pending.open_bytes, 0));
        pending.is_due = false;
        start_commit(pending);
    } else if (!pending.queue_position) {
        pending.queue_position = queue_.list_of(pending).insert(queue_.list_of(pending).end(), &pending);
        queue_.bytes += pending.open_bytes;
    }
}

void WriteBack::start_commit(PendingKey& pending) {
    const auto done = [this, &pending](std::exception_ptr error) { finish_commit(pending, std::move(error)); };
    try {
        target_.layout.io().start_commit(target_, pending.key, *pending.sealed, done);
    } catch (const std::bad_alloc&) {
        return note_failure(pending, std::current_exception());
    }
    pending.has_failed = false;
    ++commits_in_flight_;
    ++queue_.commits_in_flight;
}

void WriteBack::finish_commit(PendingKey& pending, std::exception_ptr error) {
    std::unique_ptr<Batch> stored;  // freed outside the lock
    {
        const MutexLock lock(cache_mutex());
        for (const auto& [index, dirty] : pending.sealed->chunks) clean_.chunks.erase(index);
        clean_.erase_key(pending.key);
        if (pending.sealed->refusal) refusal_ = std::exchange(pending.sealed->refusal, nullptr);
        --commits_in_flight_;
        --queue_.commits_in_flight;
        if (error) {
            note_failure(pending, std::move(error));
        } else {
            stored = std::move(pending.sealed);
            if (stored->merged_size > open_limit() / 2)
                clean_.shard_indexes.history(pending.key).stored_size = stored->merged_size;
            cache_.remove_dirty(stored->weight);
            advance(pending);
        }
    }
    stored.reset();
    Pool::instance().notify();
}

void WriteBack::note_failure(PendingKey& pending, std::exception_ptr error) {
    pending.has_failed = true;
    if (!failure_ || is_interruption(failure_)) failure_ = std::move(error);
}

// A failure is retried only once it has been thrown. Ctrl-C is the exception: it ends the uploads of every array, and
// the call that it interrupted has reported it.
void WriteBack::retry_failed() {
    if (!std::exchange(was_failure_thrown_, false) && !is_interruption(failure_)) return;
    failure_ = nullptr;
    for (auto& [key, pending] : keys_) {
        if (pending.has_failed) start_commit(pending);
    }
}

void WriteBack::wait() {
    Pool::instance().help_until([this] {
        const MutexLock lock(cache_mutex());
        return commits_in_flight_ == 0;
    });
}

void WriteBack::throw_failure() {
    const MutexLock lock(cache_mutex());
    was_failure_thrown_ = failure_ != nullptr;
    if (was_failure_thrown_) std::rethrow_exception(failure_);
}

void WriteBack::throw_refusal() {
    const MutexLock lock(cache_mutex());
    if (refusal_) std::rethrow_exception(std::exchange(refusal_, nullptr));
}

void WriteBack::check() {
    throw_refusal();
    MutexLock lock(cache_mutex());
    if (!failure_) return;
    const bool tries_again = was_failure_thrown_ || is_interruption(failure_);
    lock.unlock();
    if (tries_again) {
        wait();
        lock.lock();
        retry_failed();
        lock.unlock();
        wait();
    }
    throw_failure();
}

void WriteBack::start_flush() {
    const Pool::HelpFollows waits_next;
    const MutexLock lock(cache_mutex());
    retry_failed();
    for (auto& [key, pending] : keys_) {
        if (!pending.open) continue;
        pending.is_due = true;
        advance(pending);
    }
}

void WriteBack::flush() {
    start_flush();
    wait();
    throw_failure();
}

std::size_t WriteBack::open_limit() {
    // The rest of the cache holds the oldest batches while they are stored, so that the program need not wait.
    return Cache::limit() - std::min(Cache::limit() / 8, std::size_t{32} << 20U);
}

void WriteBack::store_first(std::list<PendingKey*>& keys) {
    PendingKey& oldest = *keys.front();
    oldest.is_due = true;
    oldest.owner->advance(oldest);
}

void WriteBack::store_oldest(std::size_t room) {
    Queue& queue = per_process<Queue>();
    const MutexLock lock(cache_mutex());
    while (!queue.keys.empty() && queue.bytes + room > open_limit()) store_first(queue.keys);
    while (queue.oversized_keys.size() > (room > Cache::limit() ? 0 : most_oversized_keys))
        store_first(queue.oversized_keys);
    Cache::instance().evict_clean();
}

void WriteBack::wait_for_backlog(std::size_t backlog) {
    Pool::instance().help_until([&, &queue = per_process<Queue>()] {
        const MutexLock lock(cache_mutex());
        return queue.commits_in_flight == 0 || Cache::instance().dirty_bytes() - queue.bytes <= backlog;
    });
}

void WriteBack::wait_for_cache_limit() {
    Pool::instance().help_until([&queue = per_process<Queue>()] {
        const MutexLock lock(cache_mutex());
        return queue.commits_in_flight == 0 || Cache::instance().dirty_bytes() <= Cache::limit();
    });
}

void WriteBack::store_all() {
    store_oldest(Cache::limit() + 1);
    Pool::instance().help_until([&queue = per_process<Queue>()] {
        const MutexLock lock(cache_mutex());
        return queue.commits_in_flight == 0;
    });
}

void store_waiting_chunks() {
    WriteBack::store_all();
    const MutexLock lock(cache_mutex());
    Cache::instance().keep_open_files(0);  // a child would have no way to close them
}

}  // namespace h5zarr
