// The calling thread keeps requests in flight, within a budget, and helps the workers to decode what arrives.
// A shard takes two rounds, its index and then ranges of it. A range that comes from another version of the shard
// than the index did sends its chunks back to the first round.
#include <deque>

#include "array/pool.hpp"
#include "array/reading.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t most_bytes_in_flight = std::size_t{128} << 20U;
constexpr std::uint64_t widest_merged_gap = std::uint64_t{16} << 10U;
constexpr std::uint64_t longest_merged_range = std::uint64_t{2} << 20U;
/// A shard that is all needed and no larger than this, decoded, is fetched in one round.
constexpr std::size_t largest_whole_shard = std::size_t{4} << 20U;
/// A shard that changes under this many indexes is fetched whole, which cannot be torn.
constexpr unsigned most_index_attempts = 4;

class RemoteFetch {
public:
    RemoteFetch(const Reading& reading, std::span<const KeyParts> keys)
        : reading_(reading), layout_(reading.layout), keys_(keys) {}

    void run() {
        for (bool is_first = true;; is_first = false) {
            Pool::instance().help_until([this] {
                const std::lock_guard lock(mutex_);
                return in_flight_ == 0 || can_send();
            });
            std::unique_lock lock(mutex_);
            if (!can_send() && in_flight_ == 0) break;
            while (can_send()) {
                const bool is_new = follow_ups_.empty();
                const std::shared_ptr<Request> request = is_new ? nullptr : std::move(follow_ups_.front());
                if (!is_new) follow_ups_.pop_front();
                const KeyParts* key = is_new ? &keys_[next_key_++] : nullptr;
                lock.unlock();
                guarded([&] { is_new ? begin(*key) : send(request); });
                lock.lock();
            }
            lock.unlock();
            if (is_first) guarded([this] { prepare_memory(); });
        }
        if (error_) std::rethrow_exception(error_);
    }

private:
    enum class Round : std::uint8_t { whole, index, range };

    struct Request {
        Round round;
        IndexView key;
        std::vector<std::size_t> parts;
        unsigned attempt = 0;
        Range range{};
        FetchedPtr index{};
        std::optional<Value> answer{};
    };

    [[nodiscard]] bool can_send() const {
        if (error_ || reading_.is_cancelled() || (follow_ups_.empty() && next_key_ == keys_.size())) return false;
        return in_flight_ < 4 || (in_flight_ < 2 * std::size_t{Pool::requests()} && bytes_ < most_bytes_in_flight);
    }

    /// The first round trip is idle time. The page faults of the memory that the answers will fill are taken then.
    void prepare_memory() const {
        constexpr std::size_t most_bytes = std::size_t{16} << 20U;
        constexpr std::size_t most_buffers = 256;
        fault_in(reading_.packed_output.first(std::min(reading_.packed_output.size(), most_bytes)));
        std::vector<Buffer> spare;
        std::size_t bytes = 0;
        for (const KeyParts& key : keys_) {
            for (const std::size_t part : key.parts) {
                const std::size_t size = layout_.decoded_size(reading_.plan.chunk(part));
                if (!reading_.kept[part]) continue;
                bytes += size;
                if (bytes > most_bytes || spare.size() == most_buffers) return;
                fault_in(spare.emplace_back(size).span());
            }
        }
    }

    void guarded(FunctionRef<void()> work) {
        try {
            work();
        } catch (...) {
            const std::lock_guard lock(mutex_);
            if (!error_) error_ = std::current_exception();
        }
    }

    [[nodiscard]] std::size_t decoded_size(const std::vector<std::size_t>& parts) const {
        return parts.size() * layout_.decoded_size(reading_.plan.chunk(parts.front()));
    }

    void begin(const KeyParts& key) {
        Request request{Round::whole, key.key, key.parts};
        if (!layout_.shards) return queue(std::move(request));
        std::unique_lock lock(reading_.holdings.cache.mutex);
        if (const FetchedPtr* cached = reading_.holdings.indexes.find(key.key)) request.index = *cached;
        lock.unlock();
        if (request.index) return queue_ranges(request);
        if (key.parts.size() < layout_.slot_count || decoded_size(key.parts) > largest_whole_shard) {
            request.round = Round::index;
        }
        queue(std::move(request));
    }

    void queue(Request request) {
        auto shared = std::make_shared<Request>(std::move(request));
        const std::lock_guard lock(mutex_);
        follow_ups_.push_back(std::move(shared));
    }

    void send(const std::shared_ptr<Request>& request) {
        Get get{layout_.name_of_key(request->key), request->range};
        std::size_t bytes = request->range.length;
        if (request->round == Round::index) {
            get.range = layout_.index_range();
            bytes = get.range.length;
        } else if (request->round == Round::whole) {
            bytes = decoded_size(request->parts);
            if (!layout_.shards) get.size_limit = layout_.max_encoded_size(request->key);
        }
        const auto arrived = [this, request, bytes](std::optional<Value> answer, std::exception_ptr error) {
            request->answer = std::move(answer);
            const auto job = [this, request, bytes, failure = std::move(error)] {
                guarded([&] { failure ? std::rethrow_exception(failure) : receive(*request); });
                request->answer.reset();
                account(-1, -bytes);
                Pool::instance().notify();
            };
            Pool::instance().post(job, request->round == Round::index);
        };
        account(1, bytes);
        try {
            layout_.store.get_async(std::move(get), arrived);
        } catch (...) {
            account(-1, -bytes);
            throw;
        }
    }

    void account(std::ptrdiff_t requests, std::size_t bytes) {
        const std::lock_guard lock(mutex_);
        in_flight_ += static_cast<std::size_t>(requests);
        bytes_ += bytes;
    }

    void receive(Request& request) {
        if (request.round == Round::range) return receive_range(request);
        std::optional<Value>& answer = request.answer;
        if (request.round == Round::whole) {
            const std::optional<Buffer> value = answer ? std::optional(std::move(answer->bytes)) : std::nullopt;
            const Slots slots = layout_.split(request.key, value);
            return accept_all(request, [&](std::size_t slot) { return slots[slot]; });
        }
        Fetched index;
        if (answer) {
            index = {true,
                     {},
                     layout_.decode_index(request.key, answer->bytes.view(), answer->total_size),
                     answer->version,
                     answer->total_size};
        }
        request.index = std::make_shared<const Fetched>(std::move(index));
        reading_.holdings.indexes.put(request.key, request.index);
        queue_ranges(request);
    }

    void receive_range(Request& request) {
        const std::optional<Value>& answer = request.answer;
        if (answer && answer->version == request.index->version && answer->total_size == request.index->shard_size &&
            answer->bytes.size() == request.range.length) {
            return accept_all(request, [&](std::size_t slot) {
                const ShardSlot& place = request.index->slots[slot];
                return std::optional(answer->bytes.view().subspan(place.offset - request.range.offset, place.length));
            });
        }
        {
            const std::lock_guard lock(reading_.holdings.cache.mutex);
            reading_.holdings.indexes.erase(request.key);
        }
        const unsigned attempt = request.attempt + 1;
        queue({attempt < most_index_attempts ? Round::index : Round::whole, request.key, request.parts, attempt});
    }

    void accept_all(const Request& request, FunctionRef<std::optional<ByteView>(std::size_t slot)> bytes_in) const {
        Pool::instance().spread(request.parts.size(), [&](std::size_t i) {
            const std::size_t part = request.parts[i];
            reading_.accept(part, bytes_in(layout_.slot_of(reading_.plan.chunk(part))));
        });
    }

    /// Asks for a shard's chunks, with one request for those that lie near each other.
    void queue_ranges(const Request& shard) {
        std::vector<std::pair<ShardSlot, std::size_t>> wanted;
        for (const std::size_t part : shard.parts) {
            const std::size_t slot = layout_.slot_of(reading_.plan.chunk(part));
            if (!shard.index->exists || !shard.index->slots[slot].is_present()) {
                reading_.accept(part, std::nullopt);
            } else if (shard.index->slots[slot].length == 0) {
                reading_.accept(part, ByteView());
            } else {
                wanted.emplace_back(shard.index->slots[slot], part);
            }
        }
        std::ranges::sort(wanted, {}, [](const auto& item) { return item.first.offset; });
        for (std::size_t i = 0; i < wanted.size();) {
            const std::uint64_t start = wanted[i].first.offset;
            std::uint64_t end = start;
            std::vector<std::size_t> parts;
            for (; i < wanted.size(); ++i) {
                const ShardSlot& slot = wanted[i].first;
                if (slot.offset > end + widest_merged_gap || end - start >= longest_merged_range) break;
                end = std::max(end, slot.offset + slot.length);
                parts.push_back(wanted[i].second);
            }
            queue({Round::range, shard.key, std::move(parts), shard.attempt, {start, end - start}, shard.index});
        }
    }

    const Reading& reading_;
    const Layout& layout_;
    std::span<const KeyParts> keys_;
    std::mutex mutex_;
    std::size_t next_key_ = 0;
    std::deque<std::shared_ptr<Request>> follow_ups_;
    std::size_t in_flight_ = 0;  ///< sent, and not yet decoded
    std::size_t bytes_ = 0;
    std::exception_ptr error_;
};

}  // namespace

void fetch_remote(const Reading& reading, std::span<const KeyParts> keys) { RemoteFetch(reading, keys).run(); }

}  // namespace h5zarr
