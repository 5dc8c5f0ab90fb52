// The life of a written key. Its writes gather in an open batch. That falls due when it is whole, when the cache
// needs its room, or at a flush. It is then sealed and stored in the background, while later writes gather in a new
// batch, which is not sealed before the first is stored. A batch that fails stays sealed, and can be tried again.
#pragma once

#include "array/cache.hpp"
#include "array/commit.hpp"

namespace h5zarr {

class WriteBack;

struct PendingKey {
    WriteBack* owner = nullptr;
    IndexView key;
    std::unique_ptr<Batch> open;
    std::unique_ptr<Batch> sealed;
    std::size_t open_bytes = 0;  ///< as the cache has counted them
    bool held = false;
    bool due = false;
    bool failed = false;
    std::optional<std::list<PendingKey*>::iterator> place;  ///< among the cache's gathering keys
};

/// One array's writes that are not yet stored. One thread at a time may call.
class WriteBack {
public:
    /// Keeps a key's open batch from being sealed, so that it can be used without the cache's mutex.
    struct Release {
        void operator()(PendingKey* pending) const;
    };
    using Held = std::unique_ptr<PendingKey, Release>;

    WriteBack(Cache& cache, const CommitTarget& target, Shelf& chunks, Shelf& indexes)
        : cache_(cache), target_(target), chunks_(chunks), indexes_(indexes) {}
    /// Drops the open batches, and waits for the sealed ones.
    ~WriteBack();
    WriteBack(const WriteBack&) = delete;
    WriteBack& operator=(const WriteBack&) = delete;

    /// Holds a key, which then has an open batch.
    Held hold_to_write(IndexView key);
    /// Null if nothing waits for the key. Otherwise its stored value stays as it is for as long as it is held.
    Held hold_to_read(IndexView key);
    /// Makes a held key due. If `unless_lately`, not where that was lately done: it is being written over and over.
    void make_due(PendingKey& pending, bool unless_lately);

    /// These three need the cache's mutex.
    PendingKey* find(IndexView key);
    void touch(PendingKey& pending);
    [[nodiscard]] bool has_failure() const { return failure_ != nullptr; }

    [[nodiscard]] bool is_empty();
    /// Throws a failure that is new. One that was thrown before is first tried again.
    void check();
    void start_flush();
    void flush();
    /// Waits for the batches that are being stored, and starts none.
    void wait();
    /// The keys that have writes waiting.
    [[nodiscard]] std::vector<ChunkIndex> keys();
    /// In a forked child, whether the parent had writes that it could not store first.
    [[nodiscard]] bool was_left_waiting() const { return !keys_.empty(); }

    /// The most bytes that the process's open batches may hold.
    static std::size_t gathering_limit();
    /// Makes the oldest batches of any array due, until those left leave `room` under the gathering limit.
    static void shed(Cache& cache, std::size_t room);
    /// Works until at most `backlog` bytes wait to be stored, and if `to_limit`, until all fits the cache.
    static void drain(Cache& cache, std::size_t backlog, bool to_limit);

private:
    void leave_gathering(PendingKey& pending);
    /// Takes a key to where its state says that it belongs. This may destroy it.
    void settle(PendingKey& pending);
    void start(PendingKey& pending);
    void finish(PendingKey& pending, std::exception_ptr error);
    void retry();
    void report();

    Cache& cache_;
    CommitTarget target_;
    Shelf& chunks_;
    Shelf& indexes_;
    IndexMap<PendingKey> keys_;
    std::size_t in_flight_ = 0;
    std::exception_ptr failure_;
    bool reported_ = false;
};

}  // namespace h5zarr
