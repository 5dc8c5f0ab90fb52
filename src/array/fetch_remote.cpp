// Requests are kept in flight, within a budget, while the calling thread and the workers decode what arrives.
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
        send_what_fits();
        guarded([this] { prepare_memory(); });
        for (bool is_over = false; !is_over; send_what_fits()) {
            Pool::instance().help_until([&] {
                const std::lock_guard lock(mutex_);
                is_over = in_flight_ == 0 && !can_send();
                return is_over || can_send();
            });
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

    void send_what_fits() {
        for (std::unique_lock lock(mutex_); can_send(); lock.lock()) {
            const bool is_new = follow_ups_.empty();
            const std::shared_ptr<Request> request = is_new ? nullptr : std::move(follow_ups_.front());
            if (!is_new) follow_ups_.pop_front();
            const KeyParts* key = is_new ? &keys_[next_key_++] : nullptr;
            lock.unlock();
            guarded([&] { is_new ? begin(*key) : send(request); });
        }
    }

    /// Until the first chunks arrive the processor is idle. It takes the page faults of the memory that they will fill.
    void prepare_memory() const {
        constexpr std::size_t step_bytes = std::size_t{2} << 20U;
        const auto is_idle = [this] { return !is_needed_; };
        for (ByteSpan rest = reading_.packed_output; !rest.empty() && is_idle();) {
            const ByteSpan step = rest.first(std::min(rest.size(), step_bytes));
            fault_in(step);
            rest = rest.subspan(step.size());
        }
        std::vector<std::size_t> sizes;
        for (const KeyParts& key : keys_) {
            for (const std::size_t part : key.parts) {
                if (reading_.kept[part]) sizes.push_back(layout_.decoded_size(reading_.plan.chunk(part)));
            }
        }
        stock_buffers(sizes, is_idle);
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
            if (request->round != Round::index || Pool::threads() == 1) is_needed_ = true;
            const auto job = [this, request, bytes, failure = std::move(error)] {
                guarded([&] { failure ? std::rethrow_exception(failure) : receive(*request); });
                request->answer.reset();
                send_what_fits();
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
        // With no version, nothing would tie a range to this index.
        if (answer && answer->version.empty()) return queue({Round::whole, request.key, request.parts});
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
    std::atomic<bool> is_needed_{false};  ///< whether there is work for the calling thread
};

}  // namespace

void fetch_remote(const Reading& reading, std::span<const KeyParts> keys) { RemoteFetch(reading, keys).run(); }

}  // namespace h5zarr
