#include "array/commit.hpp"

#include <atomic>

#include "array/pool.hpp"

namespace h5zarr {
namespace {

/// Encodes a batch's full drafts once, and its other drafts over each stored value that it is given.
class Merger {
public:
    /// `encoded` stands for the batch's only draft, if it is given.
    Merger(const CommitTarget& target, const Batch& batch, std::optional<ByteView> encoded)
        : target_(target), layout_(target.layout), batch_(batch) {
        for (const auto& [index, draft] : batch.drafts) {
            (draft.counted_full ? full_ : partial_).push_back({index, &draft});
        }
        Pool::instance().spread(full_.size(), [&](std::size_t i) {
            Item& item = full_[i];
            if (!encoded && !layout_.is_raw()) item.encoded = layout_.encode(item.index, item.draft->chunk);
            item.bytes = encoded.value_or((layout_.is_raw() ? item.draft->chunk.bytes : item.encoded).view());
        });
    }

    /// The value of a whole batch, which lives as long as both.
    ByteView whole(IndexView key) {
        if (!layout_.shards) return full_.front().bytes;
        shard_ = merge(key, std::nullopt, false);
        return shard_.view();
    }

    /// The same, given away.
    Buffer take_whole(IndexView key) {
        if (layout_.shards || layout_.is_raw()) return merge(key, std::nullopt, false);
        return std::move(full_.front().encoded);
    }

    /// With `claims`, throws where another writer has filled elements that the batch adds.
    Buffer merge(IndexView key, const std::optional<Buffer>& stored, bool claims) {
        Slots slots = layout_.split(key, stored);
        const auto decode = [&](const Item& item) {
            const std::optional<ByteView>& slot = slots[layout_.slot_of(item.index)];
            Chunk chunk = layout_.decode(item.index, slot);
            if (claims && slot)
                target_.growth.require_unwritten(item.index, batch_, chunk, target_.identity.last_shape());
            return chunk;
        };
        Pool::instance().spread(partial_.size(), [&](std::size_t i) {
            Item& item = partial_[i];
            Chunk merged = decode(item);
            Lattice all(0, 0);
            all.nest({layout_.elements(item.index), 1, layout_.element_size()});
            item.draft->changed.copy_changed(all, item.draft->chunk.data(), merged.data(), layout_.same);
            item.encoded = layout_.is_raw() ? std::move(merged.bytes) : layout_.encode(item.index, merged);
        });
        for (const Item& item : full_) {
            if (claims && slots[layout_.slot_of(item.index)]) decode(item);
        }
        if (!layout_.shards)
            return full_.empty() ? std::move(partial_.front().encoded) : Buffer::copy_of(full_.front().bytes);
        for (const Item& item : partial_) slots[layout_.slot_of(item.index)] = item.encoded.view();
        for (const Item& item : full_) slots[layout_.slot_of(item.index)] = item.bytes;
        return layout_.naming(key, [&] { return layout_.shards->assemble(slots); });
    }

private:
    struct Item {
        IndexView index;
        const Draft* draft;
        Buffer encoded{};
        ByteView bytes{};  ///< of a full draft, as it is stored
    };

    const CommitTarget& target_;
    const Layout& layout_;
    const Batch& batch_;
    std::vector<Item> full_;
    std::vector<Item> partial_;
    Buffer shard_;
};

/// Reports a result when it is set, or at the one other arrival, whichever is later.
class Outcome {
public:
    explicit Outcome(CommitDone done) : done_(std::move(done)) {}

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

void store_batch(const CommitTarget& target, IndexView key, Batch& batch, ArrayIdentity::Moment sealed,
                 std::optional<ByteView> encoded) {
    const Layout& layout = target.layout;
    const std::string name = layout.name_of_key(key);
    Merger merger(target, batch, encoded);
    const std::shared_ptr<Store> store = target.identity.hold(sealed);
    target.growth.before_storing(key);
    const bool claims = target.growth.has_new_elements(batch);
    const bool is_whole = batch.is_whole(layout);
    if (is_whole && !claims) {
        store->put(name, merger.whole(key));
        return;
    }
    bool is_sent = is_whole;
    try {
        if (!is_whole || !store->put_new(name, merger.whole(key))) {
            is_sent = false;
            store->update(name, [&](const std::optional<Buffer>& stored) {
                is_sent = false;
                Buffer merged = merger.merge(key, stored, claims);
                is_sent = true;
                return merged;
            });
        }
    } catch (...) {
        batch.may_be_stored |= is_sent;
        throw;
    }
    target.growth.note_stored(batch);
}

}  // namespace

void commit(const CommitTarget& target, IndexView key, Batch& batch, const CommitDone& done) {
    const Layout& layout = target.layout;
    const bool is_remote = layout.store.is_remote();
    const bool is_plain_put = is_remote && batch.is_whole(layout) && !target.growth.has_new_elements(batch);
    const auto job = [target, key, &batch, done, is_plain_put, sealed = target.identity.now()] {
        // `done` may free the store, so it waits both for the answer and for `put_async` to return.
        const auto outcome = std::make_shared<Outcome>(done);
        try {
            if (is_plain_put) {
                Buffer value = Merger(target, batch, std::nullopt).take_whole(key);
                const std::shared_ptr<Store> store = target.identity.hold(sealed);
                target.growth.before_storing(key);
                store->put_async(
                    target.layout.name_of_key(key), std::move(value),
                    [outcome](const Version&, std::exception_ptr error) { outcome->set(std::move(error)); });
            } else {
                if (!batch.drafts.empty()) store_batch(target, key, batch, sealed, std::nullopt);
                outcome->set(nullptr);
            }
        } catch (...) {
            outcome->set(std::current_exception());
        }
        outcome->arrive();
    };
    if (is_remote && !is_plain_put) {
        Pool::instance().post_waiting(job, layout.merge_size());
    } else {
        Pool::instance().post(job);
    }
}

void commit_encoded(const CommitTarget& target, IndexView key, Batch& batch, ByteView encoded) {
    store_batch(target, key, batch, target.identity.now(), encoded);
}

}  // namespace h5zarr
