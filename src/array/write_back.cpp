#include "array/write_back.hpp"

#include "array/array.hpp"
#include "array/pool.hpp"
#include "base/interrupt.hpp"

namespace h5zarr {

WriteBack::~WriteBack() {
    std::unique_lock lock(cache_.mutex);
    if (keys_.empty()) return;
    for (auto& [key, pending] : keys_) {
        leave_gathering(pending);
        cache_.dirty_bytes -= std::exchange(pending.open_bytes, 0);
        pending.open.reset();
    }
    lock.unlock();
    wait();
    lock.lock();
    for (const auto& [key, pending] : keys_) cache_.dirty_bytes -= pending.sealed ? pending.sealed->weight : 0;
}

void WriteBack::Release::operator()(PendingKey* pending) const {
    WriteBack& owner = *pending->owner;
    const std::lock_guard lock(owner.cache_.mutex);
    const std::size_t bytes = pending->open ? pending->open->weight : 0;
    owner.cache_.dirty_bytes += bytes - std::exchange(pending->open_bytes, bytes);
    pending->held = false;
    owner.settle(*pending);
}

WriteBack::Held WriteBack::hold_to_write(IndexView key) {
    const std::lock_guard lock(cache_.mutex);
    const auto entry = keys_.try_emplace(ChunkIndex(key.begin(), key.end())).first;
    PendingKey& pending = entry->second;
    pending.owner = this;
    pending.key = entry->first;
    if (!pending.open) pending.open = std::make_unique<Batch>();
    leave_gathering(pending);
    pending.held = true;
    return Held(&pending);
}

WriteBack::Held WriteBack::hold_to_read(IndexView key) {
    std::unique_lock lock(cache_.mutex);
    PendingKey* pending = find(key);
    if (pending == nullptr) return nullptr;
    leave_gathering(*pending);
    pending->held = true;
    lock.unlock();
    Held held(pending);
    Pool::instance().help_until([&] {
        const std::lock_guard again(cache_.mutex);
        return !pending->sealed || pending->failed;
    });
    return held;
}

void WriteBack::make_due(PendingKey& pending, bool unless_lately) {
    const std::lock_guard lock(cache_.mutex);
    if (unless_lately && std::exchange(cache_.trace(indexes_.tag(pending.key)).bytes, 1) != 0) return;
    pending.due = true;
}

PendingKey* WriteBack::find(IndexView key) {
    const auto found = keys_.find(key);
    return found == keys_.end() ? nullptr : &found->second;
}

void WriteBack::touch(PendingKey& pending) {
    if (pending.place) cache_.gathering.splice(cache_.gathering.end(), cache_.gathering, *pending.place);
}

bool WriteBack::is_empty() {
    const std::lock_guard lock(cache_.mutex);
    return keys_.empty();
}

std::vector<ChunkIndex> WriteBack::keys() {
    const std::lock_guard lock(cache_.mutex);
    std::vector<ChunkIndex> waiting;
    waiting.reserve(keys_.size());
    for (const auto& entry : keys_) waiting.push_back(entry.first);
    return waiting;
}

void WriteBack::leave_gathering(PendingKey& pending) {
    if (!pending.place) return;
    cache_.gathering.erase(*pending.place);
    cache_.gathering_bytes -= pending.open_bytes;
    pending.place.reset();
}

void WriteBack::settle(PendingKey& pending) {
    if (pending.held) return;
    if (!pending.open) {
        if (!pending.sealed) keys_.erase(keys_.find(pending.key));
    } else if (pending.due) {
        leave_gathering(pending);
        if (pending.sealed) return;
        pending.sealed = std::move(pending.open);
        pending.open_bytes = 0;
        pending.due = false;
        start(pending);
    } else if (!pending.place) {
        pending.place = cache_.gathering.insert(cache_.gathering.end(), &pending);
        cache_.gathering_bytes += pending.open_bytes;
    }
}

void WriteBack::start(PendingKey& pending) {
    commit(target_, pending.key, *pending.sealed,
           [this, &pending](std::exception_ptr error) { finish(pending, std::move(error)); });
    pending.failed = false;
    ++in_flight_;
    ++cache_.keys_in_flight;
}

void WriteBack::finish(PendingKey& pending, std::exception_ptr error) {
    std::unique_ptr<Batch> stored;
    {
        const std::lock_guard lock(cache_.mutex);
        for (const auto& [index, draft] : pending.sealed->drafts) chunks_.erase(index);
        indexes_.erase(pending.key);
        --in_flight_;
        --cache_.keys_in_flight;
        if (error) {
            pending.failed = true;
            if (!failure_ || is_interruption(failure_)) failure_ = std::move(error);
        } else {
            stored = std::move(pending.sealed);
            cache_.dirty_bytes -= stored->weight;
            settle(pending);
        }
    }
    stored.reset();
    Pool::instance().notify();
}

// Ctrl-C ends the uploads of every array, and the call that it was meant for has reported it.
void WriteBack::retry() {
    if (!std::exchange(reported_, false) && !is_interruption(failure_)) return;
    failure_ = nullptr;
    for (auto& [key, pending] : keys_) {
        if (pending.failed) start(pending);
    }
}

void WriteBack::wait() {
    Pool::instance().help_until([this] {
        const std::lock_guard lock(cache_.mutex);
        return in_flight_ == 0;
    });
}

void WriteBack::report() {
    const std::lock_guard lock(cache_.mutex);
    reported_ = failure_ != nullptr;
    if (reported_) std::rethrow_exception(failure_);
}

void WriteBack::check() {
    std::unique_lock lock(cache_.mutex);
    if (!failure_) return;
    const bool tries_again = reported_ || is_interruption(failure_);
    lock.unlock();
    if (tries_again) {
        wait();
        lock.lock();
        retry();
        lock.unlock();
        wait();
    }
    report();
}

void WriteBack::start_flush() {
    const std::lock_guard lock(cache_.mutex);
    retry();
    for (auto& [key, pending] : keys_) {
        if (!pending.open) continue;
        pending.due = true;
        settle(pending);
    }
}

void WriteBack::flush() {
    start_flush();
    wait();
    report();
}

std::size_t WriteBack::gathering_limit() {
    // What is left over lets the oldest batches be stored while the program goes on.
    return Cache::limit() - std::min(Cache::limit() / 8, std::size_t{32} << 20U);
}

void WriteBack::shed(Cache& cache, std::size_t room) {
    const std::lock_guard lock(cache.mutex);
    while (!cache.gathering.empty() && cache.gathering_bytes + room > gathering_limit()) {
        PendingKey& oldest = *cache.gathering.front();
        oldest.due = true;
        oldest.owner->settle(oldest);
    }
    cache.evict_clean();
}

void store_waiting_chunks() {
    Cache& cache = Cache::instance();
    WriteBack::shed(cache, Cache::limit() + 1);
    Pool::instance().help_until([&] {
        const std::lock_guard lock(cache.mutex);
        return cache.keys_in_flight == 0;
    });
}

void WriteBack::drain(Cache& cache, std::size_t backlog, bool to_limit) {
    shed(cache, 0);
    Pool::instance().help_until([&] {
        const std::lock_guard lock(cache.mutex);
        return cache.keys_in_flight == 0 || (cache.dirty_bytes - cache.gathering_bytes <= backlog &&
                                             (!to_limit || cache.dirty_bytes <= Cache::limit()));
    });
}

}  // namespace h5zarr
