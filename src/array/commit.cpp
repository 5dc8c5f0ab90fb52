#include "array/commit.hpp"

#include <atomic>

#include "array/pool.hpp"

namespace h5zarr {
namespace {

/// Encodes a batch's full drafts once, and its other drafts over each stored value that it is given.
class Merger {
public:
    Merger(const Layout& layout, const Batch& batch) : layout_(layout) {
        for (const auto& [index, draft] : batch.drafts) {
            (draft.counted_full ? full_ : partial_).push_back({index, &draft});
        }
        if (!layout.shards || !layout.is_raw()) {
            Pool::instance().spread(full_.size(), [&](std::size_t i) {
                full_[i].encoded = layout.encode(full_[i].index, full_[i].draft->chunk);
            });
        }
    }

    Buffer merge(IndexView key, const std::optional<Buffer>& stored) {
        Slots slots = layout_.split(key, stored);
        Pool::instance().spread(partial_.size(), [&](std::size_t i) {
            Item& item = partial_[i];
            Chunk merged = layout_.decode(item.index, slots[layout_.slot_of(item.index)]);
            Lattice all(0, 0);
            all.nest({layout_.elements(item.index), 1, layout_.element_size()});
            item.draft->changed.copy_changed(all, item.draft->chunk.data(), merged.data(), layout_.same);
            item.encoded = layout_.is_raw() ? std::move(merged.bytes) : layout_.encode(item.index, merged);
        });
        if (!layout_.shards) return std::move((full_.empty() ? partial_ : full_).front().encoded);
        for (const Item& item : partial_) slots[layout_.slot_of(item.index)] = item.encoded.view();
        for (const Item& item : full_) {
            slots[layout_.slot_of(item.index)] = (layout_.is_raw() ? item.draft->chunk.bytes : item.encoded).view();
        }
        return layout_.naming(key, [&] { return layout_.shards->assemble(slots); });
    }

private:
    struct Item {
        IndexView index;
        const Draft* draft;
        Buffer encoded{};
    };

    const Layout& layout_;
    std::vector<Item> full_;
    std::vector<Item> partial_;
};

/// Reports a result when it is set, or at the one other arrival, whichever is later.
class Outcome {
public:
    explicit Outcome(Store::PutDone done) : done_(std::move(done)) {}

    void set(std::exception_ptr error) {
        error_ = std::move(error);
        arrive();
    }

    void arrive() {
        if (other_arrived_.exchange(true)) done_(std::move(error_));
    }

private:
    Store::PutDone done_;
    std::exception_ptr error_;
    std::atomic<bool> other_arrived_{false};
};

/// Returns the value if it is still to be sent to a remote store.
std::optional<Buffer> store_batch(const Layout& layout, IndexView key, const Batch& batch) {
    if (batch.drafts.empty()) return std::nullopt;
    const std::string name = layout.name_of_key(key);
    if (!batch.is_whole(layout)) {
        Merger merger(layout, batch);
        layout.store.update(name, [&](const std::optional<Buffer>& stored) { return merger.merge(key, stored); });
    } else if (layout.store.is_remote()) {
        return Merger(layout, batch).merge(key, std::nullopt);
    } else if (layout.is_raw() && !layout.shards) {
        layout.store.put(name, batch.drafts.begin()->second.chunk.bytes.view());
    } else {
        layout.store.put(name, Merger(layout, batch).merge(key, std::nullopt).view());
    }
    return std::nullopt;
}

}  // namespace

void commit(const Layout& layout, IndexView key, const Batch& batch, const Store::PutDone& done) {
    const auto job = [&layout, key, &batch, done] {
        // `done` may free the store, so it waits both for the answer and for `put_async` to return.
        const auto outcome = std::make_shared<Outcome>(done);
        try {
            if (std::optional<Buffer> value = store_batch(layout, key, batch)) {
                layout.store.put_async(layout.name_of_key(key), std::move(*value),
                                       [outcome](std::exception_ptr error) { outcome->set(std::move(error)); });
            } else {
                outcome->set(nullptr);
            }
        } catch (...) {
            outcome->set(std::current_exception());
        }
        outcome->arrive();
    };
    if (layout.store.is_remote() && !batch.is_whole(layout)) {
        Pool::instance().post_waiting(job, layout.merge_size());
    } else {
        Pool::instance().post(job);
    }
}

}  // namespace h5zarr
