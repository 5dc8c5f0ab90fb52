#include "array/commit.hpp"

#include <atomic>

namespace h5zarr {
namespace {

/// Makes a key's new value from a batch. Full chunks are encoded once, and the batch then keeps them only so, which
/// spares a second copy of a shard. Partly written ones are laid over each stored value that `merge` is given, since an
/// update may be retried.
class Merger {
public:
    Merger(const CommitTarget& target, Batch& batch, KeySummaries& summaries)
        : target_(target), layout_(target.layout), batch_(batch), summaries_(summaries) {
        for (auto& [index, dirty] : batch.chunks) (dirty.counted_full ? full_ : partial_).push_back({index, &dirty});
        Pool::instance().parallel_for(full_.size(), [&](std::size_t i) {
            const Item& item = full_[i];
            DirtyChunk& dirty = *item.dirty;
            if (dirty.encoded) return summaries_.add_encoded(item.index, dirty.stored_bytes());
            if (!layout_.is_raw()) dirty.encoded = EncodedChunk{layout_.encode(item.index, dirty.chunk)};
            summaries_.add(item.index, dirty.chunk, dirty.stored_bytes());
            if (dirty.encoded) dirty.chunk = {};
        });
    }

    /// The value of a whole batch. It points into the batch.
    Rope whole(IndexView key) {
        return layout_.is_sharded() ? merge(key, std::nullopt, false) : full_.front().dirty->stored_bytes();
    }

    /// The value points into the batch, `stored` and this merger.
    /// With `checks_growth`, throws where another writer has filled elements that the batch adds.
    Rope merge(IndexView key, const std::optional<Buffer>& stored, bool checks_growth) {
        Slots slots = layout_.source().split(key, stored);
        summaries_.add_kept(slots, [&](IndexView chunk) { return !batch_.chunks.contains(chunk); });
        const auto decode = [&](const Item& item) {
            const std::optional<ByteView>& slot = slots[layout_.slot_of(item.index)];
            if (!slot) target_.identity.require_same_fill();
            Chunk chunk = layout_.decode(item.index, slot);
            if (checks_growth && slot)
                target_.growth.require_unwritten(item.index, batch_, chunk, target_.identity.last_shape());
            return chunk;
        };
        Pool::instance().parallel_for(partial_.size(), [&](std::size_t i) {
            Item& item = partial_[i];
            Chunk merged = decode(item);
            Lattice all(0, 0);
            all.nest({layout_.elements(item.index), 1, layout_.element_size()});
            item.dirty->changed.copy_changed(all, item.dirty->chunk.data(), merged.data(), layout_.plain_mover());
            if (!layout_.is_raw()) item.encoded = layout_.encode(item.index, merged);
            summaries_.add(item.index, merged, (layout_.is_raw() ? merged.bytes : item.encoded).view());
            if (layout_.is_raw()) item.encoded = std::move(merged.bytes);
        });
        for (const Item& item : full_) {
            const std::optional<ByteView>& slot = slots[layout_.slot_of(item.index)];
            if (!checks_growth || !slot) continue;
            if (!batch_.may_be_stored || !std::ranges::equal(*slot, item.dirty->stored_bytes())) decode(item);
        }
        for (const Item& item : partial_) slots[layout_.slot_of(item.index)] = item.encoded.view();
        for (const Item& item : full_) slots[layout_.slot_of(item.index)] = item.dirty->stored_bytes();
        return layout_.source().assemble(key, slots);
    }

private:
    struct Item {
        IndexView index;
        DirtyChunk* dirty;
        Buffer encoded{};  ///< of a partly written chunk, once it is merged
    };

    const CommitTarget& target_;
    const Layout& layout_;
    const Batch& batch_;
    KeySummaries& summaries_;
    std::vector<Item> full_;
    std::vector<Item> partial_;
};

/// Calls `done` once both the put's answer has come (`set`) and `put_async` has returned (`arrive`), in either order.
/// It may free the store, which must not happen during `put_async`.
class DeferredDone {
public:
    explicit DeferredDone(CommitDone done) : done_(std::move(done)) {}

    void set(std::exception_ptr error) {
        error_ = std::move(error);
        arrive();
    }

    void arrive() {
        if (other_arrived_.exchange(true)) done_(std::move(error_));
    }

private:
    CommitDone done_;
    std::exception_ptr error_;
    std::atomic<bool> other_arrived_{false};
};

bool needs_transcoding(const DirtyChunk& dirty) { return dirty.encoded && dirty.encoded->transcode; }

/// Runs a batch's transcoders. A chunk that is not sound is taken out, since no later attempt could store it.
void transcode_chunks(const Layout& layout, Batch& batch) {
    std::vector<IndexMap<DirtyChunk>::iterator> given;
    for (auto entry = batch.chunks.begin(); entry != batch.chunks.end(); ++entry) {
        if (needs_transcoding(entry->second)) given.push_back(entry);
    }
    std::vector<std::exception_ptr> refusals(given.size());
    Pool::instance().parallel_for(given.size(), [&](std::size_t i) {
        try {
            given[i]->second.encoded->prepare(layout, given[i]->first);
        } catch (const Error& error) {
            if (error.fault() != Fault::damaged) throw;
            refusals[i] =
                std::make_exception_ptr(Error(error.fault(), concat(error.what(), ". That raw chunk was not stored")));
        }
    });
    for (std::size_t i = 0; i < given.size(); ++i) {
        if (!refusals[i]) continue;
        batch.refusal = refusals[i];
        batch.chunks.erase(given[i]);
        --batch.full_chunks;
    }
}

void store_batch(const CommitTarget& target, IndexView key, Batch& batch, ArrayIdentity::Moment sealed) {
    const Layout& layout = target.layout;
    transcode_chunks(layout, batch);
    if (batch.chunks.empty()) return;
    const std::string name = layout.store_key(key);
    const bool is_whole = batch.is_whole(layout);
    KeySummaries summaries(target.index_recorder, key, is_whole);
    Merger merger(target, batch, summaries);
    const std::shared_ptr<Store> store = target.identity.checked_store(sealed);
    target.growth.before_storing(key);
    const bool checks_growth = target.growth.has_new_elements(batch);
    if (is_whole && !checks_growth) return summaries.record(store->put(name, merger.whole(key)));
    bool is_sent = is_whole;
    try {
        std::optional<Version> version = is_whole ? store->put_new(name, merger.whole(key)) : std::nullopt;
        if (!version) {
            is_sent = false;
            version = store->update(name, [&](const std::optional<Buffer>& stored) {
                is_sent = false;
                Rope merged = merger.merge(key, stored, checks_growth);
                batch.merged_size = merged.size();
                is_sent = true;
                return merged;
            });
        }
        summaries.record(version.value_or(""));
    } catch (...) {
        batch.may_be_stored |= is_sent;
        throw;
    }
    target.growth.note_stored(batch);
}

}  // namespace

Pool::Job blocking_commit_job(const CommitTarget& target, IndexView key, Batch& batch, CommitDone done) {
    return [target, key, &batch, done = std::move(done), sealed = target.identity.now()] {
        std::exception_ptr error;
        try {
            store_batch(target, key, batch, sealed);
        } catch (...) {
            error = std::current_exception();
        }
        done(std::move(error));
    };
}

bool is_plain_put(const CommitTarget& target, const Batch& batch) {
    return batch.is_whole(target.layout) && !target.growth.has_new_elements(batch) &&
           std::ranges::none_of(batch.chunks, [](const auto& entry) { return needs_transcoding(entry.second); });
}

Pool::Job async_put_job(const CommitTarget& target, IndexView key, Batch& batch, CommitDone done) {
    return [target, key, &batch, deferred = std::make_shared<DeferredDone>(std::move(done)),
            sealed = target.identity.now()] {
        try {
            const auto summaries = std::make_shared<KeySummaries>(target.index_recorder, key, true);
            Rope value = Merger(target, batch, *summaries).whole(key);
            const std::shared_ptr<Store> store = target.identity.checked_store(sealed);
            target.growth.before_storing(key);
            store->put_async(target.layout.store_key(key), std::move(value),
                             [deferred, summaries](const Version& version, std::exception_ptr error) {
                                 if (!error) summaries->record(version);
                                 deferred->set(std::move(error));
                             });
        } catch (...) {
            deferred->set(std::current_exception());
        }
        deferred->arrive();
    };
}

}  // namespace h5zarr
