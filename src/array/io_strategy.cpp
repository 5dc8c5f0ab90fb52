#include "array/io_strategy.hpp"

#include "array/chunk_receiver.hpp"
#include "array/pool.hpp"

namespace h5zarr {
namespace {

class LocalIo final : public IoStrategy {
public:
    void fetch(const ChunkReceiver& receiver, std::span<const KeyParts> keys) const override {
        fetch_local(receiver, keys);
    }

    [[nodiscard]] bool caches_partly_read_chunk(const Layout& layout, std::size_t size,
                                                bool is_reuse_likely) const override {
        // Of a raw chunk, the needed range alone can be read. That saves little unless it costs more than the open.
        return is_reuse_likely && (!layout.is_raw() || size <= file_open_cost_bytes);
    }

    // The memory is worth taking where it halves the work.
    [[nodiscard]] double least_avoidable_share() const override { return 0.5; }

    // The system reads ahead in files, so only decoding on a second thread is a gain.
    [[nodiscard]] bool gains_from_read_ahead(const Layout& layout) const override {
        return !layout.is_raw() && Pool::threads() > 1;
    }

    void start_commit(const CommitTarget& target, IndexView key, Batch& batch, CommitDone done) const override {
        const Pool::Haste haste = batch.weight <= largest_lazy_batch ? Pool::Haste::lazy : Pool::Haste::usual;
        Pool::instance().post(blocking_commit_job(target, key, batch, std::move(done)), haste);
    }

    [[nodiscard]] std::size_t write_backlog(const Layout& layout, bool needs_coding) const override {
        const std::size_t key_bytes = volume(layout.metadata().chunk_shape) * layout.element_size();
        const std::size_t one_key_each = Pool::threads() * (key_bytes + entry_overhead * layout.slot_count());
        return std::clamp(one_key_each, needs_coding ? encoded_backlog : raw_backlog, largest_backlog);
    }

    // The store itself holds its root.
    [[nodiscard]] std::shared_ptr<Store> hold_folder(const Layout& layout) const override {
        return layout.path().empty() ? layout.store().shared_from_this() : layout.store().hold_folder(layout.path());
    }

    void for_each_key(std::size_t count, std::size_t /*bytes*/, FunctionRef<void(std::size_t)> task) const override {
        Pool::instance().parallel_for(count, task);
    }

    void check_if_cheap(FunctionRef<void()> check) const override { check(); }

private:
    /// Up to this size, storing a batch is mostly the cost of its file.
    static constexpr std::size_t largest_lazy_batch = std::size_t{16} << 10U;
    /// A raw chunk is only copied to its file, which is quickest while the processor's cache still has it.
    static constexpr std::size_t raw_backlog = std::size_t{4} << 20U;
    /// A longer backlog lets the program go on while the workers encode, but its fresh memory costs page faults.
    static constexpr std::size_t encoded_backlog = std::size_t{16} << 20U;
    /// Each thread should have a key to store, but not at any cost in memory.
    static constexpr std::size_t largest_backlog = std::size_t{128} << 20U;
};

class RemoteIo final : public IoStrategy {
public:
    void fetch(const ChunkReceiver& receiver, std::span<const KeyParts> keys) const override {
        fetch_remote(receiver, keys);
    }

    [[nodiscard]] bool caches_partly_read_chunk(const Layout& /*layout*/, std::size_t /*size*/,
                                                bool /*is_reuse_likely*/) const override {
        return true;
    }

    // Each request saved is worth the memory.
    [[nodiscard]] double least_avoidable_share() const override { return 0; }

    [[nodiscard]] bool gains_from_read_ahead(const Layout& /*layout*/) const override { return true; }

    // A plain put is one request, for which no thread need wait. A merge is a get and a conditional put, in a loop.
    void start_commit(const CommitTarget& target, IndexView key, Batch& batch, CommitDone done) const override {
        if (is_plain_put(target, batch))
            return Pool::instance().post(async_put_job(target, key, batch, std::move(done)));
        Pool::instance().post_blocking(blocking_commit_job(target, key, batch, std::move(done)),
                                       target.layout.merge_size());
    }

    [[nodiscard]] std::size_t write_backlog(const Layout& /*layout*/, bool /*needs_coding*/) const override {
        return upload_backlog;
    }

    [[nodiscard]] std::shared_ptr<Store> hold_folder(const Layout& layout) const override {
        return layout.store().shared_from_this();
    }

    void for_each_key(std::size_t count, std::size_t bytes, FunctionRef<void(std::size_t)> task) const override {
        Pool::instance().parallel_for_blocking(count, bytes, task);
    }

    void check_if_cheap(FunctionRef<void()> /*check*/) const override {}

private:
    /// Enough uploads in flight to fill a fast network.
    static constexpr std::size_t upload_backlog = std::size_t{96} << 20U;
};

}  // namespace

const IoStrategy& IoStrategy::of(const ReadableStore& store) {
    static constexpr LocalIo local;
    if (store.is_remote()) return remote();
    return local;
}

const IoStrategy& IoStrategy::remote() {
    static constexpr RemoteIo strategy;
    return strategy;
}

}  // namespace h5zarr
