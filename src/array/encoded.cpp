// The calls that handle chunks as they are stored.
#include "array/pool.hpp"
#include "array/state.hpp"

namespace h5zarr {
namespace {

bool is_inside_shape(const Layout& layout, IndexView index) {
    const Shape& shape = layout.metadata.shape;
    if (index.size() != shape.size()) return false;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] == 0 || index[d] > layout.grid[d].cell_at(shape[d] - 1).chunk) return false;
    }
    return true;
}

void require_inside_shape(const Layout& layout, IndexView index) {
    if (!is_inside_shape(layout, index)) fail(Fault::other, "the chunk lies outside array '", layout.path, "'");
}

/// Where each chunk lies in a key; nothing if the key is absent.
std::vector<ShardSlot> stored_slots(const Layout& layout, IndexView key) {
    const std::optional<Value> value =
        layout.store.get({layout.name_of_key(key), layout.shards ? layout.index_range() : Range{0, 1}});
    if (!value) return {};
    if (!layout.shards) return {{0, value->total_size}};
    return layout.decode_index(key, value->bytes.view(), value->total_size);
}

/// All keys inside the shape, for a host that cannot say which exist.
std::vector<StoredChunk> possible_keys(const Layout& layout) {
    const Shape& shape = layout.metadata.shape;
    if (std::ranges::count(shape, 0) > 0) return {};
    Coordinates last(shape.size());
    for (std::size_t d = 0; d < shape.size(); ++d) last[d] = layout.grid[d].cell_at(shape[d] - 1).chunk;
    Shape counts = layout.key_of(last).to_vector();
    for (Index& count : counts) ++count;
    if (volume(counts) > 100'000) {
        fail(Fault::cannot_list, "the host cannot list the chunks of array '", layout.path,
             "', and they are more than the 100,000 that are tried one by one");
    }
    std::vector<StoredChunk> keys;
    for (Index i = 0; i < volume(counts); ++i) keys.push_back({unravel(i, counts).to_vector()});
    return keys;
}

std::optional<std::vector<StoredChunk>> listed_keys(const Layout& layout) {
    std::vector<StoredChunk> keys;
    try {
        for (const Entry& entry : layout.store.list_deep(layout.path)) {
            std::optional<ChunkIndex> key = layout.metadata.keys.parse(entry.name, layout.grid.size());
            if (key && is_inside_shape(layout, layout.chunk_in(*key, 0))) keys.push_back({std::move(*key), entry.size});
        }
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        return std::nullopt;
    }
    return keys;
}

std::vector<StoredChunk> chunks_in_keys(const Layout& layout, const std::vector<StoredChunk>& keys) {
    std::vector<StoredChunk> chunks;
    std::mutex mutex;
    const auto look = [&](std::size_t i) {
        const std::vector<ShardSlot> slots = stored_slots(layout, keys[i].index);
        const std::lock_guard lock(mutex);
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            const Coordinates index = layout.chunk_in(keys[i].index, slot);
            if (!slots[slot].is_present() || !is_inside_shape(layout, index)) continue;
            chunks.push_back({index.to_vector(), slots[slot].length});
        }
    };
    layout.store.is_remote() ? Pool::instance().spread_waiting(keys.size(), 0, look)
                             : Pool::instance().spread(keys.size(), look);
    return chunks;
}

std::optional<Buffer> fetch_encoded(const Layout& layout, const ChunkIndex& index) {
    const Coordinates key = layout.key_of(index);
    const std::string name = layout.name_of_key(key);
    if (!layout.shards) {
        std::optional<Value> value = layout.store.get({name, {}, layout.max_encoded_size(index)});
        return value ? std::optional(std::move(value->bytes)) : std::nullopt;
    }
    const std::optional<Value> head = layout.store.get({name, layout.index_range()});
    if (!head) return std::nullopt;
    const ShardSlot slot = layout.decode_index(key, head->bytes.view(), head->total_size)[layout.slot_of(index)];
    if (!slot.is_present()) return std::nullopt;
    std::optional<Value> value = layout.store.get({name, {slot.offset, slot.length}});
    if (value && !head->version.empty() && value->version == head->version && value->total_size == head->total_size)
        return std::move(value->bytes);
    // The shard may have been replaced between the two, so all of it is read in one step.
    value = layout.store.get({name});
    const std::optional<Buffer> shard = value ? std::optional(std::move(value->bytes)) : std::nullopt;
    const std::optional<ByteView> bytes = layout.split(key, shard)[layout.slot_of(index)];
    return bytes ? std::optional(Buffer::copy_of(*bytes)) : std::nullopt;
}

}  // namespace

void Array::State::look_at_chunks(FunctionRef<bool()> look) {
    Holdings& holdings = live().holdings;
    holdings.pending.flush();
    settle_separator();
    checked([&] { (look() ? holdings.met_stored : holdings.met_absent) = true; });
}

std::vector<StoredChunk> Array::stored_chunks() {
    const Layout& layout = state_->layout;
    std::vector<StoredChunk> chunks;
    state_->look_at_chunks([&] {
        std::optional<std::vector<StoredChunk>> keys = listed_keys(layout);
        chunks =
            keys && !layout.shards ? std::move(*keys) : chunks_in_keys(layout, keys ? *keys : possible_keys(layout));
        return false;  // it says of every other chunk that it is absent
    });
    std::ranges::sort(chunks, {}, &StoredChunk::index);
    return chunks;
}

std::optional<std::uint64_t> Array::stored_size(const ChunkIndex& index) {
    const Layout& layout = state_->layout;
    std::optional<std::uint64_t> size;
    if (!is_inside_shape(layout, index)) return size;
    state_->look_at_chunks([&] {
        const std::vector<ShardSlot> slots = stored_slots(layout, layout.key_of(index));
        if (!slots.empty() && slots[layout.slot_of(index)].is_present()) size = slots[layout.slot_of(index)].length;
        return size.has_value();
    });
    return size;
}

std::optional<Buffer> Array::read_encoded(const ChunkIndex& index) {
    require_inside_shape(state_->layout, index);
    std::optional<Buffer> encoded;
    state_->look_at_chunks([&] { return (encoded = fetch_encoded(state_->layout, index)).has_value(); });
    return encoded;
}

void Array::write_encoded(const ChunkIndex& index, ByteView encoded) {
    const Layout& layout = state_->layout;
    state_->begin_change("writing");
    require_inside_shape(layout, index);
    Batch batch{.full_drafts = 1};
    Draft draft{layout.decode(index, encoded), ChangeMask(layout.elements(index)), 0, true};
    Lattice all(0, 0);
    all.nest({layout.elements(index), 1, 0});
    draft.changed.mark(all);
    batch.drafts.emplace(index, std::move(draft));

    Holdings& holdings = state_->quiet();
    holdings.pending.flush();
    const Coordinates key = layout.key_of(index);
    {
        const std::lock_guard lock(holdings.cache.mutex);
        holdings.chunks.erase(index);
        holdings.indexes.erase(key);
    }
    commit_encoded({layout, holdings.identity, holdings.growth}, key, batch, encoded);
}

}  // namespace h5zarr
