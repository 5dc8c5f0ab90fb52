// Requests are kept in flight, within a budget, while the calling thread and the workers decode what arrives.
// A shard takes two rounds: its index, and then ranges of it. If a range comes from another version of the shard than
// the index did, its chunks go back to the first round.
#include <deque>
#include <tuple>

#include "array/chunk_receiver.hpp"
#include "array/pool.hpp"
#include "store/memory_snapshot.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t most_bytes_in_flight = std::size_t{128} << 20U;
/// This many requests may be in flight, however large they are.
constexpr std::size_t requests_of_any_size = 4;
constexpr std::uint64_t widest_merged_gap = std::uint64_t{16} << 10U;
constexpr std::uint64_t longest_merged_range = std::uint64_t{2} << 20U;
/// A shard that is all needed and no larger than this, decoded, is fetched in one round.
constexpr std::size_t largest_whole_shard = std::size_t{4} << 20U;
/// A shard that changes under this many indexes is fetched whole, which gives one version of it.
constexpr unsigned most_index_attempts = 4;

/// Adds a later range to a request, if it lies close enough in the same key.
bool try_merge(StoredRange& request, const StoredRange& next) {
    Range& range = request.range;
    if (request.is_whole_value() || next.is_whole_value() || range.length >= longest_merged_range) return false;
    if (next.store != request.store || next.key != request.key) return false;
    if (next.range.offset > range.offset + range.length + widest_merged_gap) return false;
    range.length = std::max(range.length, next.range.offset + next.range.length - range.offset);
    return true;
}

class RemoteFetch {
public:
    RemoteFetch(const ChunkReceiver& receiver, std::span<const KeyParts> keys)
        : receiver_(receiver), layout_(receiver.layout()), source_(layout_.source()), keys_(keys) {}

    void run() {
        if (source_.shares_keys()) begin_all();
        send_what_fits();
        catch_failure([this] { prepare_memory(); });
        for (bool is_over = false; !is_over; send_what_fits()) {
            Pool::instance().help_until([&] {
                const MutexLock lock(mutex_);
                is_over = in_flight_ == 0 && !can_send();
                return is_over || can_send();
            });
        }
        const MutexLock lock(mutex_);
        if (error_) std::rethrow_exception(error_);
    }

private:
    enum class Content : std::uint8_t { chunks, part_of_chunk, shard_index, whole_shard };

    struct Request {
        Content content;
        IndexView key;
        std::vector<std::size_t> parts;
        unsigned attempt = 0;
        StoredRange location{};
        std::vector<Range> chunk_ranges{};          ///< for `chunks`: where each part's chunk lies in the key
        std::shared_ptr<const ShardIndex> index{};  ///< for `chunks` of a shard: what located them
        std::optional<Value> answer{};
    };

    [[nodiscard]] bool can_send() const REQUIRES(mutex_) {
        if (error_ || receiver_.is_cancelled() || (queued_.empty() && next_key_ == keys_.size())) return false;
        return in_flight_ < requests_of_any_size ||
               (in_flight_ < 2 * std::size_t{Pool::requests()} && bytes_in_flight_ < most_bytes_in_flight);
    }

    void send_what_fits() {
        MutexLock lock(mutex_);
        while (can_send()) {
            const bool is_new = queued_.empty();
            const std::shared_ptr<Request> request = is_new ? nullptr : std::move(queued_.front());
            if (!is_new) queued_.pop_front();
            const KeyParts* key = is_new ? &keys_[next_key_++] : nullptr;
            lock.unlock();
            catch_failure([&] { is_new ? begin(*key) : send(request); });
            lock.lock();
        }
    }

    /// The processor is idle until the first chunks arrive, so it takes the page faults of the memory that they fill.
    void prepare_memory() const {
        constexpr std::size_t step_bytes = std::size_t{2} << 20U;
        const auto is_idle = [this] { return !has_work_for_caller_; };
        for (ByteSpan rest = receiver_.packed_output(); !rest.empty() && is_idle();) {
            const ByteSpan step = rest.first(std::min(rest.size(), step_bytes));
            fault_in(step);
            rest = rest.subspan(step.size());
        }
        std::vector<std::size_t> sizes;
        for (const KeyParts& key : keys_) {
            for (const std::size_t part : key.parts) {
                if (receiver_.will_cache(part)) sizes.push_back(layout_.decoded_size(chunk_of(part)));
            }
        }
        preallocate_buffers(sizes, is_idle);
    }

    /// Keeps the first failure for `run` to throw, once no request is in flight.
    void catch_failure(FunctionRef<void()> work) {
        try {
            work();
        } catch (...) {
            const MutexLock lock(mutex_);
            if (!error_) error_ = std::current_exception();
        }
    }

    [[nodiscard]] Coordinates chunk_of(std::size_t part) const { return receiver_.plan().chunk(part); }

    [[nodiscard]] std::size_t decoded_size(const std::vector<std::size_t>& parts) const {
        return parts.size() * layout_.decoded_size(chunk_of(parts.front()));
    }

    void begin(const KeyParts& key) {
        Request request{Content::shard_index, key.key, key.parts};
        if (!source_.index_location(key.key)) return queue_chunks(request, nullptr);
        MutexLock lock(cache_mutex());
        const std::shared_ptr<const ShardIndex> index = receiver_.context().shard_indexes().share(key.key);
        lock.unlock();
        if (index) return queue_chunks(request, index);
        const bool is_whole =
            key.parts.size() == layout_.slot_count() && decoded_size(key.parts) <= largest_whole_shard;
        queue_shard(is_whole ? Content::whole_shard : Content::shard_index, request, 0);
    }

    /// Locates the chunks of all keys at once, so that their ranges can merge.
    void begin_all() {
        Request request{Content::chunks};
        for (const KeyParts& key : keys_) request.parts.insert(request.parts.end(), key.parts.begin(), key.parts.end());
        queue_chunks(request, nullptr);
        const MutexLock lock(mutex_);
        next_key_ = keys_.size();
    }

    /// Asks for the index of a request's shard, or for all of it.
    void queue_shard(Content content, const Request& wanted, unsigned attempt) {
        StoredRange location = source_.index_location(wanted.key).value();
        if (content == Content::whole_shard) location.range = {};
        queue({content, wanted.key, wanted.parts, attempt, std::move(location)});
    }

    /// Locates a request's chunks, and asks for them: in one request where they lie near each other.
    void queue_chunks(const Request& wanted, const std::shared_ptr<const ShardIndex>& index) {
        std::vector<std::pair<StoredRange, std::size_t>> located;
        for (const std::size_t part : wanted.parts) {
            std::optional<StoredRange> stored = receiver_.locate(part, index.get());
            if (stored && !queue_part_of_chunk(*stored, part)) located.emplace_back(std::move(*stored), part);
        }
        std::ranges::sort(located, {}, [](const auto& item) {
            return std::tie(item.first.key, item.first.store, item.first.range.offset);
        });
        for (std::size_t i = 0; i < located.size();) {
            Request request{Content::chunks, wanted.key, {}, wanted.attempt, std::move(located[i].first), {}, index};
            request.parts = {located[i].second};
            request.chunk_ranges = {request.location.range};
            for (++i; i < located.size() && try_merge(request.location, located[i].first); ++i) {
                request.parts.push_back(located[i].second);
                request.chunk_ranges.push_back(located[i].first.range);
            }
            queue(std::move(request));
        }
    }

    /// A reference may make one raw chunk of a whole variable. If that is not to be cached, this asks for only the
    /// bytes that are needed, and returns true.
    bool queue_part_of_chunk(const StoredRange& chunk, std::size_t part) {
        const std::uint64_t length = chunk.range.length;
        if (!source_.shares_keys() || length <= longest_merged_range || length != layout_.decoded_size(chunk_of(part)))
            return false;
        const std::optional<Range> needed = receiver_.needed_bytes(part);
        if (!needed) return false;
        const Range asked{chunk.range.offset + needed->offset, needed->length};
        queue({Content::part_of_chunk, {}, {part}, 0, {chunk.store, chunk.key, asked}, {chunk.range}});
        return true;
    }

    void queue(Request request) {
        auto shared = std::make_shared<Request>(std::move(request));
        const MutexLock lock(mutex_);
        queued_.push_back(std::move(shared));
    }

    void send(const std::shared_ptr<Request>& request) {
        const StoredRange& location = request->location;
        Get get{location.key, location.range};
        const std::size_t bytes = location.is_whole_value() ? decoded_size(request->parts) : location.range.length;
        if (request->content == Content::chunks && location.is_whole_value()) {
            get.size_limit = layout_.max_encoded_size(chunk_of(request->parts.front()));
        }
        const auto arrived = [this, request, bytes](std::optional<Value> answer, std::exception_ptr error) {
            const bool is_index = request->content == Content::shard_index;
            request->answer = std::move(answer);
            if (!is_index || Pool::threads() == 1) has_work_for_caller_ = true;
            const auto job = [this, request, bytes, failure = std::move(error)] {
                catch_failure([&] { failure ? std::rethrow_exception(failure) : receive(*request); });
                request->answer.reset();
                send_what_fits();
                count_finished(bytes);
                Pool::instance().notify();
            };
            Pool::instance().post(job, is_index ? Pool::Haste::urgent : Pool::Haste::usual);
        };
        count_sent(bytes);
        try {
            location.store->get_async(std::move(get), arrived);
        } catch (...) {
            count_finished(bytes);
            throw;
        }
    }

    void count_sent(std::size_t bytes) {
        const MutexLock lock(mutex_);
        ++in_flight_;
        bytes_in_flight_ += bytes;
    }

    void count_finished(std::size_t bytes) {
        const MutexLock lock(mutex_);
        --in_flight_;
        bytes_in_flight_ -= bytes;
    }

    void receive(Request& request) {
        if (request.content == Content::chunks) return receive_chunks(request);
        if (request.content == Content::part_of_chunk) return receive_part_of_chunk(request);
        if (request.content == Content::shard_index) return receive_index(request);
        const std::optional<Buffer> shard =
            request.answer ? std::optional(std::move(request.answer->bytes)) : std::nullopt;
        const Slots slots = source_.split(request.key, shard);
        Pool::instance().parallel_for(request.parts.size(), [&](std::size_t i) {
            receiver_.receive(request.parts[i], slots[layout_.slot_of(chunk_of(request.parts[i]))]);
        });
    }

    void receive_part_of_chunk(Request& request) {
        const Range& asked = request.location.range;
        if (!request.answer || request.answer->bytes.size() != asked.length) request.location.fail_as_missing();
        const Range& chunk = request.chunk_ranges.front();
        const MemorySnapshot fetched(request.location.key, std::move(*request.answer));
        // The chunk starts before the fetched bytes. Its offset wraps around, and each needed byte's wraps back.
        receiver_.receive_from(request.parts.front(), fetched, chunk.offset - asked.offset, chunk.length);
    }

    void receive_index(const Request& request) {
        const std::optional<Value>& answer = request.answer;
        // Without a version, nothing would show that a later range comes from the same shard as this index.
        if (answer && answer->version.empty()) return queue_shard(Content::whole_shard, request, 0);
        const auto index =
            std::make_shared<const ShardIndex>(answer ? source_.decode_index(request.key, *answer) : ShardIndex());
        receiver_.context().shard_indexes().put(request.key, index);
        queue_chunks(request, index);
    }

    void receive_chunks(const Request& request) {
        const std::optional<Value>& answer = request.answer;
        const Range& asked = request.location.range;
        if (request.location.is_whole_value()) {
            return receiver_.receive(request.parts.front(),
                                     answer ? std::optional(answer->bytes.view()) : std::nullopt);
        }
        if (answer && answer->bytes.size() == asked.length && (!request.index || request.index->matches(*answer))) {
            return Pool::instance().parallel_for(request.parts.size(), [&](std::size_t i) {
                const Range& range = request.chunk_ranges[i];
                receiver_.receive(request.parts[i],
                                  answer->bytes.view().subspan(range.offset - asked.offset, range.length));
            });
        }
        if (!request.index) request.location.fail_as_missing();
        {
            const MutexLock lock(cache_mutex());
            receiver_.context().shard_indexes().erase(request.key);
        }
        const unsigned attempt = request.attempt + 1;
        queue_shard(attempt < most_index_attempts ? Content::shard_index : Content::whole_shard, request, attempt);
    }

    const ChunkReceiver& receiver_;
    const Layout& layout_;
    const ChunkSource& source_;
    std::span<const KeyParts> keys_;
    std::atomic<bool> has_work_for_caller_{false};
    Mutex mutex_;
    std::size_t next_key_ GUARDED_BY(mutex_) = 0;
    std::deque<std::shared_ptr<Request>> queued_ GUARDED_BY(mutex_);
    std::size_t in_flight_ GUARDED_BY(mutex_) = 0;  ///< requests that are sent, and not yet decoded
    std::size_t bytes_in_flight_ GUARDED_BY(mutex_) = 0;
    std::exception_ptr error_ GUARDED_BY(mutex_);
};

}  // namespace

void fetch_remote(const ChunkReceiver& receiver, std::span<const KeyParts> keys) { RemoteFetch(receiver, keys).run(); }

}  // namespace h5zarr
