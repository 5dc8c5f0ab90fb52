// The two chunk sources of a Zarr array: a key for each chunk, and shards.
#include "array/chunk_source.hpp"
#include "array/io_strategy.hpp"
#include "array/layout.hpp"
#include "base/mutex.hpp"

namespace h5zarr {
namespace {

/// Chunks that lie in the keys of the array's own folder.
class ZarrSource : public ChunkSource {
public:
    explicit ZarrSource(const Layout& layout) : layout_(layout) {}

    [[nodiscard]] bool has_zarr_keys() const final { return true; }

protected:
    [[nodiscard]] const Layout& layout() const { return layout_; }

    /// The keys that exist inside the shape, and their sizes. Nothing if the host cannot list.
    [[nodiscard]] std::optional<std::vector<StoredChunk>> listed_keys() const {
        std::vector<StoredChunk> keys;
        try {
            for (const Entry& entry : layout_.store().list_deep(layout_.path())) {
                std::optional<ChunkIndex> key = layout_.metadata().keys.parse(entry.name, layout_.grid().size());
                if (key && layout_.is_inside_shape(layout_.chunk_in(*key, 0)))
                    keys.push_back({std::move(*key), entry.size});
            }
        } catch (const Error& error) {
            if (error.fault() != Fault::cannot_list) throw;
            return std::nullopt;
        }
        return keys;
    }

    /// All keys inside the shape, for a host that cannot list.
    [[nodiscard]] std::vector<StoredChunk> possible_keys() const {
        const Shape& shape = layout_.metadata().shape;
        if (std::ranges::count(shape, 0) > 0) return {};
        Coordinates last(shape.size());
        for (std::size_t d = 0; d < shape.size(); ++d) last[d] = layout_.grid()[d].cell_at(shape[d] - 1).chunk;
        Shape counts = layout_.key_of(last).to_vector();
        for (Index& count : counts) ++count;
        if (volume(counts) > 100'000) {
            fail(Fault::cannot_list, "the host cannot list the chunks of array '", layout_.path(),
                 "', and they are more than the 100,000 that are tried one by one");
        }
        std::vector<StoredChunk> keys;
        for (Index i = 0; i < volume(counts); ++i) keys.push_back({unravel(i, counts).to_vector()});
        return keys;
    }

    /// Asks the store for the slots of each key, and returns the chunks that are present.
    [[nodiscard]] std::vector<StoredChunk> chunks_in(const std::vector<StoredChunk>& keys) const {
        std::vector<StoredChunk> chunks;
        Mutex mutex;
        layout_.io().for_each_key(keys.size(), 0, [&](std::size_t i) {
            const std::vector<ShardSlot> slots = fetch_slots(keys[i].index);
            const MutexLock lock(mutex);
            for (std::size_t slot = 0; slot < slots.size(); ++slot) {
                const Coordinates index = layout_.chunk_in(keys[i].index, slot);
                if (!slots[slot].is_present() || !layout_.is_inside_shape(index)) continue;
                chunks.push_back({index.to_vector(), slots[slot].length});
            }
        });
        return chunks;
    }

private:
    /// Where each chunk lies in a key. Empty if the key is absent.
    [[nodiscard]] virtual std::vector<ShardSlot> fetch_slots(IndexView key) const = 0;

    const Layout& layout_;
};

class KeyPerChunkSource final : public ZarrSource {
public:
    using ZarrSource::ZarrSource;

    [[nodiscard]] Shape chunks_per_key() const override { return Shape(layout().grid().size(), 1); }

    [[nodiscard]] ChunkLocation locate(IndexView chunk, const ShardIndex* /*index*/) const override {
        return StoredRange{&layout().store(), layout().store_key(chunk)};
    }

    [[nodiscard]] std::vector<StoredChunk> list_chunks() const override {
        std::optional<std::vector<StoredChunk>> keys = listed_keys();
        return keys ? std::move(*keys) : chunks_in(possible_keys());
    }

    [[nodiscard]] Slots split(IndexView /*key*/, const std::optional<Buffer>& value) const override {
        return {value ? std::optional(value->view()) : std::nullopt};
    }

    [[nodiscard]] Rope assemble(IndexView /*key*/, const Slots& slots) const override { return slots.front().value(); }

private:
    [[nodiscard]] std::vector<ShardSlot> fetch_slots(IndexView key) const override {
        const std::optional<Value> value = layout().store().get({layout().store_key(key), {0, 1}});
        if (!value) return {};
        return {{0, value->total_size}};
    }
};

class ShardSource final : public ZarrSource {
public:
    ShardSource(const Layout& layout, const Sharding& sharding)
        : ZarrSource(layout),
          codec_(sharding, layout.metadata().chunk_shape),
          index_range_{0, codec_.encoded_size(), !sharding.index_at_start} {}

    [[nodiscard]] Shape chunks_per_key() const override { return codec_.chunks_per_shard(); }

    [[nodiscard]] ChunkLocation locate(IndexView chunk, const ShardIndex* index) const override {
        const ShardSlot slot = index->slots.empty() ? ShardSlot() : index->slots[layout().slot_of(chunk)];
        if (!slot.is_present()) return AbsentChunk();
        if (slot.length == 0) return ByteView();  // HTTP cannot ask for an empty range
        return StoredRange{&layout().store(), index->key, {slot.offset, slot.length}};
    }

    [[nodiscard]] std::vector<StoredChunk> list_chunks() const override {
        const std::optional<std::vector<StoredChunk>> keys = listed_keys();
        return keys ? chunks_in(*keys) : chunks_in(possible_keys());
    }

    [[nodiscard]] std::optional<StoredRange> index_location(IndexView key) const override {
        return StoredRange{&layout().store(), layout().store_key(key), index_range_};
    }

    [[nodiscard]] ShardIndex decode_index(IndexView key, const Value& index) const override {
        return layout().with_key_in_errors(key, [&] {
            if (index.bytes.size() != index_range_.length) fail(Fault::damaged, "the shard is shorter than its index");
            std::vector<ShardSlot> slots = codec_.decode(index.bytes.view(), index.total_size);
            const std::uint64_t longest = layout().max_encoded_size(layout().chunk_in(key, 0));
            for (const ShardSlot& slot : slots) {
                if (slot.is_present() && slot.length > longest) {
                    fail(Fault::damaged, "the shard has a chunk of ", slot.length, " bytes, where ", longest,
                         " is the most");
                }
            }
            return ShardIndex{layout().store_key(key), std::move(slots), index.version, index.total_size};
        });
    }

    [[nodiscard]] Slots split(IndexView key, const std::optional<Buffer>& value) const override {
        if (!value) return Slots(layout().slot_count());
        Slots slots;
        for (const ShardSlot& slot : layout().with_key_in_errors(key, [&] { return codec_.slots_of(value->view()); })) {
            slots.emplace_back();
            if (slot.is_present()) slots.back() = value->view().subspan(slot.offset, slot.length);
        }
        return slots;
    }

    [[nodiscard]] Rope assemble(IndexView key, const Slots& slots) const override {
        return layout().with_key_in_errors(key, [&] { return codec_.assemble(slots); });
    }

private:
    [[nodiscard]] std::vector<ShardSlot> fetch_slots(IndexView key) const override {
        const std::optional<Value> index = layout().store().get({layout().store_key(key), index_range_});
        return index ? decode_index(key, *index).slots : std::vector<ShardSlot>();
    }

    ShardIndexCodec codec_;
    Range index_range_;
};

}  // namespace

std::unique_ptr<ChunkSource> make_zarr_source(const Layout& layout, const std::optional<Sharding>& sharding) {
    if (sharding) return std::make_unique<ShardSource>(layout, *sharding);
    return std::make_unique<KeyPerChunkSource>(layout);
}

}  // namespace h5zarr
