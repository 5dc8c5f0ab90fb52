#include "array/layout.hpp"

#include "array/convert.hpp"

namespace h5zarr {
namespace {

Grid rectilinear_grid(const std::vector<std::vector<EdgeRun>>& edges) {
    Grid grid(edges.size());
    for (std::size_t d = 0; d < edges.size(); ++d) {
        for (const EdgeRun& run : edges[d]) grid[d].append(run.length, run.count);
    }
    return grid;
}

}  // namespace

Layout::Layout(Store& owner, std::string folder, ArrayMetadata described)
    : Layout(owner, std::move(folder), std::move(described),
             described.edges.empty() ? outer_sharding(described.codecs) : std::nullopt) {}

Layout::Layout(Store& owner, std::string&& folder, ArrayMetadata&& described, const std::optional<Sharding>& sharding)
    : store(owner),
      path(std::move(folder)),
      metadata(std::move(described)),
      same(mover_between(metadata.type, metadata.type)),
      chunk_shape(sharding ? sharding->chunk_shape : metadata.chunk_shape),
      grid(is_regular() ? regular_grid(chunk_shape) : rectilinear_grid(metadata.edges)),
      chain_(sharding ? sharding->codecs : metadata.codecs, {metadata.type, chunk_shape, metadata.fill}),
      index_at_start_(sharding && sharding->index_at_start),
      is_raw_(!metadata.type.is_variable() && chain_.is_identity()) {
    if (metadata.shape.size() > max_rank) fail(Fault::unsupported, "an array has at most ", max_rank, " dimensions");
    if (chunk_shape.size() != metadata.shape.size() || checked_product(volume(chunk_shape), element_size()) == 0) {
        fail(Fault::damaged, "the chunk shape is empty, or has another rank than the array");
    }
    if (!metadata.type.is_variable() && !metadata.fill.empty()) metadata.fill.resize(metadata.type.size);
    if (sharding) {
        shards.emplace(*sharding, metadata.chunk_shape);
        slot_count = volume(shards->chunks_per_shard());
    }
}

Coordinates Layout::key_of(IndexView chunk) const {
    Coordinates key(chunk.size());
    for (std::size_t d = 0; d < chunk.size(); ++d)
        key[d] = shards ? chunk[d] / shards->chunks_per_shard()[d] : chunk[d];
    return key;
}

std::size_t Layout::slot_of(IndexView chunk) const {
    if (!shards) return 0;
    const Shape& counts = shards->chunks_per_shard();
    std::size_t slot = 0;
    for (std::size_t d = 0; d < chunk.size(); ++d) slot = slot * counts[d] + chunk[d] % counts[d];
    return slot;
}

Coordinates Layout::chunk_in(IndexView key, std::size_t slot) const {
    if (!shards) return key_of(key);
    const Shape& counts = shards->chunks_per_shard();
    Coordinates chunk = unravel(slot, counts);
    for (std::size_t d = 0; d < key.size(); ++d) chunk[d] += key[d] * counts[d];
    return chunk;
}

std::string Layout::name_of_key(IndexView key) const { return join_key(path, metadata.keys.key(key)); }

Index Layout::elements(IndexView chunk) const {
    return is_regular() ? volume(chunk_shape) : volume(extents_of(grid, chunk));
}

Index Layout::elements_inside(IndexView chunk) const {
    Index count = 1;
    for (std::size_t d = 0; d < chunk.size(); ++d) {
        const Cell cell = grid[d].cell(chunk[d]);
        count *= std::min(cell.length, metadata.shape[d] - std::min(cell.start, metadata.shape[d]));
    }
    return count;
}

std::uint64_t Layout::max_encoded_size(IndexView chunk) const { return chain_of(chunk).max_encoded_size(); }

const std::byte* Layout::fill_element() const {
    if (metadata.type.is_variable()) return reinterpret_cast<const std::byte*>(&metadata.fill);
    return metadata.fill.empty() ? zero_element(metadata.type.size) : bytes_of(metadata.fill).data();
}

CodecChain Layout::chain_of(IndexView chunk) const {
    if (is_regular()) return chain_;
    return {metadata.codecs, {metadata.type, extents_of(grid, chunk).to_vector(), metadata.fill}};
}

Chunk Layout::uninitialised(IndexView chunk) const {
    return naming(key_of(chunk), [&] {
        if (metadata.type.is_variable()) return Chunk{{}, std::vector<std::string>(elements(chunk))};
        return Chunk{Buffer(decoded_size(chunk)), {}};
    });
}

Chunk Layout::decode(IndexView chunk, std::optional<ByteView> encoded) const {
    if (encoded && metadata.type.is_variable()) {
        return naming(key_of(chunk), [&] { return Chunk{{}, chain_of(chunk).decode_values(*encoded)}; });
    }
    Chunk decoded = uninitialised(chunk);
    if (encoded) {
        decode_into(chunk, *encoded, decoded.bytes.span());
    } else {
        same.move({decoded.data(), element_size(), fill_element(), 0, elements(chunk)});
    }
    return decoded;
}

void Layout::decode_into(IndexView chunk, ByteView encoded, ByteSpan elements) const {
    naming(key_of(chunk), [&] { chain_of(chunk).decode(encoded, elements); });
}

Buffer Layout::encode(IndexView chunk, const Chunk& decoded) const {
    return naming(key_of(chunk), [&] {
        return metadata.type.is_variable() ? chain_.encode_values(decoded.values) : chain_.encode(decoded.bytes.view());
    });
}

Slots Layout::split(IndexView key, const std::optional<Buffer>& value) const {
    if (!value) return Slots(slot_count);
    if (!shards) return {value->view()};
    Slots slots;
    for (const ShardSlot& slot : naming(key, [&] { return shards->slots_of(value->view()); })) {
        slots.emplace_back();
        if (slot.is_present()) slots.back() = value->view().subspan(slot.offset, slot.length);
    }
    return slots;
}

Range Layout::index_range() const { return {0, shards->encoded_size(), !index_at_start_}; }

std::vector<ShardSlot> Layout::decode_index(IndexView key, ByteView index, std::uint64_t shard_size) const {
    return naming(key, [&] {
        if (index.size() != shards->encoded_size()) fail(Fault::damaged, "the shard is shorter than its index");
        std::vector<ShardSlot> slots = shards->decode(index, shard_size);
        const std::uint64_t longest = chain_.max_encoded_size();
        for (const ShardSlot& slot : slots) {
            if (slot.is_present() && slot.length > longest) {
                fail(Fault::damaged, "the shard has a chunk of ", slot.length, " bytes, where ", longest,
                     " is the most");
            }
        }
        return slots;
    });
}

}  // namespace h5zarr
