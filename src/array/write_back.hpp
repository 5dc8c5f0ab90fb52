// The life of a written key. Its writes collect in an open batch. The key falls due when that batch is whole, when the
// cache needs its room, or at a flush. The batch is then sealed and stored in the background. Later writes go to a new
// open batch, which is not sealed before the first is stored. A batch that fails stays sealed, and can be tried again.
#pragma once

#include "array/array_cache.hpp"
#include "array/commit.hpp"

namespace h5zarr {

/// One array's writes that are not yet stored. One thread at a time may call.
class WriteBack {
    struct PendingKey;

public:
    /// So many keys whose open batches are too large for the cache are held beside it.
    static constexpr std::size_t most_oversized_keys = 4;

    /// The dirty versions of one chunk, either of which may be null. The open one is the later.
    struct DirtyVersions {
        const DirtyChunk* sealed = nullptr;
        const DirtyChunk* open = nullptr;
    };

    /// Keys whose open batches no other thread will seal, so that they can be used without the cache's mutex. Keys
    /// are numbered in the order in which they were pinned.
    class PinnedKeys {
    public:
        explicit PinnedKeys(WriteBack& owner) : owner_(owner) {}
        /// Unpins the keys, and starts no write: one that was due waits for the next flush or eviction.
        ~PinnedKeys();
        PinnedKeys(const PinnedKeys&) = delete;
        PinnedKeys& operator=(const PinnedKeys&) = delete;

        /// Returns the key's open batch, which it makes if there is none.
        Batch& pin_to_write(IndexView key);
        /// Waits until the key is not being stored, so that its stored value stays as it is. False, and nothing is
        /// pinned, if the key has no pending writes.
        bool pin_to_read(IndexView key);
        /// For a chunk of the key that was pinned last.
        [[nodiscard]] DirtyVersions versions_of(IndexView chunk) const;

        /// Decides whether the key's open batch is held beside the cache, after a write that touched so much of it.
        bool decide_if_oversized(std::size_t number, std::size_t touched_bytes);
        void make_due(std::size_t number);
        /// Does nothing if the key was lately made due in this way: it is being written over and over.
        void make_due_once(std::size_t number);
        /// Unpins the keys, and starts to store those that are due.
        void release_and_store();

    private:
        void pin(PendingKey& pending) REQUIRES(cache_mutex());
        void unpin_all(bool starts_writes);

        WriteBack& owner_;
        std::vector<PendingKey*> keys_;
    };

    WriteBack(const CommitTarget& target, ArrayCache& clean);
    /// Drops the open batches, and waits for the sealed ones.
    ~WriteBack();
    WriteBack(const WriteBack&) = delete;
    WriteBack& operator=(const WriteBack&) = delete;

    /// For a small read: the chunk in its key's open batch, or null. Nothing if the key also has a sealed batch, or
    /// the chunk is encoded.
    std::optional<const DirtyChunk*> find_to_read(IndexView chunk) REQUIRES(cache_mutex());
    /// For a small write: the same chunk or null. Its key becomes the most recently written.
    DirtyChunk* find_to_write(IndexView chunk) REQUIRES(cache_mutex());
    [[nodiscard]] bool has_failure() const REQUIRES(cache_mutex()) { return failure_ != nullptr; }

    [[nodiscard]] bool is_empty();
    /// Throws a failure that is new. A failure that was thrown before is first tried again.
    void check();
    /// Throws, once, if an encoded chunk was found unsound and dropped.
    void throw_refusal();
    /// `wait` must follow soon.
    void start_flush();
    void flush();
    /// Waits for the batches that are being stored, and starts none.
    void wait();
    /// The keys that have writes waiting.
    [[nodiscard]] std::vector<ChunkIndex> keys();
    /// In a forked child: whether the parent had writes that it could not store before the fork. It takes no lock,
    /// since the parent's threads may have held it.
    [[nodiscard]] bool was_left_waiting() const NO_THREAD_SAFETY_ANALYSIS { return !keys_.empty(); }

    /// The most bytes that the open batches of all arrays may hold.
    static std::size_t open_limit();
    /// Starts to store the oldest open batches of any array, until the rest leave `room` under `open_limit`.
    static void store_oldest(std::size_t room);
    /// Helps the workers until at most `backlog` bytes are on their way to the store.
    static void wait_for_backlog(std::size_t backlog);
    /// Helps the workers until the dirty chunks fit the cache, or none is being stored.
    static void wait_for_cache_limit();
    /// Stores the open batches of all arrays, and waits for them.
    static void store_all();

private:
    struct PendingKey {
        WriteBack* owner = nullptr;
        IndexView key;
        std::unique_ptr<Batch> open;
        std::unique_ptr<Batch> sealed;
        std::size_t open_bytes = 0;  ///< the open batch's weight, as it was last reported to the cache
        bool is_oversized = false;   ///< the cache does not count the open batch
        bool is_pinned = false;
        bool is_due = false;
        bool has_failed = false;
        std::optional<std::list<PendingKey*>::iterator> queue_position;
    };

    /// What the arrays of one process share.
    struct Queue {
        /// The keys with an open batch that is neither pinned nor due, least recently written first.
        std::list<PendingKey*> keys GUARDED_BY(cache_mutex());
        std::size_t bytes GUARDED_BY(cache_mutex()) = 0;                  ///< of those batches
        std::list<PendingKey*> oversized_keys GUARDED_BY(cache_mutex());  ///< those that are not in `keys` and `bytes`
        std::size_t commits_in_flight GUARDED_BY(cache_mutex()) = 0;

        std::list<PendingKey*>& list_of(const PendingKey& pending) REQUIRES(cache_mutex()) {
            return pending.is_oversized ? oversized_keys : keys;
        }
    };

    PendingKey* find(IndexView key) REQUIRES(cache_mutex());
    void dequeue(PendingKey& pending) REQUIRES(cache_mutex());
    /// Takes a key's next step, unless it is pinned: queues it, seals and stores it, or destroys it.
    void advance(PendingKey& pending) REQUIRES(cache_mutex());
    void start_commit(PendingKey& pending) REQUIRES(cache_mutex());
    void finish_commit(PendingKey& pending, std::exception_ptr error);
    void note_failure(PendingKey& pending, std::exception_ptr error) REQUIRES(cache_mutex());
    void retry_failed() REQUIRES(cache_mutex());
    void throw_failure();
    static void store_first(std::list<PendingKey*>& keys) REQUIRES(cache_mutex());

    Cache& cache_ = Cache::instance();
    Queue& queue_;
    CommitTarget target_;
    ArrayCache& clean_;
    IndexMap<PendingKey> keys_ GUARDED_BY(cache_mutex());
    std::size_t commits_in_flight_ GUARDED_BY(cache_mutex()) = 0;
    std::exception_ptr failure_ GUARDED_BY(cache_mutex());
    std::exception_ptr refusal_ GUARDED_BY(cache_mutex());
    bool was_failure_thrown_ GUARDED_BY(cache_mutex()) = false;
};

}  // namespace h5zarr
