#include "codec/shard_index.hpp"

#include <algorithm>

#include "codec/settings.hpp"

namespace h5zarr {
namespace {

Shape inner_grid(const Shape& chunk_shape, const Shape& shard_shape) {
    if (chunk_shape.size() != shard_shape.size()) fail(Fault::damaged, "a shard and its chunks differ in rank");
    Shape grid;
    for (std::size_t d = 0; d < shard_shape.size(); ++d) {
        if (chunk_shape[d] == 0 || shard_shape[d] % chunk_shape[d] != 0) {
            fail(Fault::damaged, "chunks of length ", chunk_shape[d], " do not divide a shard of ", shard_shape[d]);
        }
        grid.push_back(shard_shape[d] / chunk_shape[d]);
    }
    if (volume(grid) > max_chunks_per_shard) {
        fail(Fault::unsupported, "a shard has ", volume(grid), " chunks; the limit is ", max_chunks_per_shard);
    }
    return grid;
}

ChunkSpec index_chunk(Shape grid) {
    grid.push_back(2);
    return {DataType{Kind::unsigned_integer, sizeof(std::uint64_t), std::endian::native}, std::move(grid),
            std::string(sizeof(std::uint64_t), '\xFF')};
}

}  // namespace

Sharding parse_sharding(const Json& configuration) {
    const Settings settings(configuration);
    return {parse_lengths(settings["chunk_shape"], "a shard's chunk_shape", 1), parse_codec_list(settings["codecs"]),
            settings.has("index_codecs") ? parse_codec_list(settings["index_codecs"]) : default_index_codecs(),
            settings.is_start("index_location", false)};
}

std::vector<CodecSpec> default_index_codecs() { return {{"bytes", {{"endian", "little"}}}, {"crc32c"}}; }

std::optional<Sharding> outer_sharding(const std::vector<CodecSpec>& codecs) {
    if (codecs.size() != 1 || codecs[0].name != "sharding_indexed") return std::nullopt;
    return parse_sharding(codecs[0].configuration);
}

CodecSpec sharding_codec(const Sharding& sharding) {
    return {"sharding_indexed",
            {{"chunk_shape", sharding.chunk_shape},
             {"codecs", codec_list_to_json(sharding.codecs)},
             {"index_codecs", codec_list_to_json(sharding.index_codecs)},
             {"index_location", sharding.index_at_start ? "start" : "end"}}};
}

ShardIndexCodec::ShardIndexCodec(const Sharding& sharding, const Shape& shard_shape)
    : chunks_per_shard_(inner_grid(sharding.chunk_shape, shard_shape)),
      chain_(sharding.index_codecs, index_chunk(chunks_per_shard_)),
      at_start_(sharding.index_at_start) {
    if (!chain_.has_fixed_size()) fail(Fault::damaged, "a shard's index_codecs do not give an index of a fixed size");
}

const Shape& ShardIndexCodec::chunks_per_shard() const { return chunks_per_shard_; }
std::uint64_t ShardIndexCodec::encoded_size() const { return chain_.max_encoded_size(); }

std::vector<ShardSlot> ShardIndexCodec::decode(ByteView index, std::uint64_t shard_size) const {
    if (index.size() != encoded_size() || shard_size < encoded_size()) {
        fail(Fault::damaged, "the shard of ", shard_size, " bytes is too short for its index of ", encoded_size());
    }
    std::vector<ShardSlot> slots(volume(chunks_per_shard_));
    try {
        chain_.decode(index, std::as_writable_bytes(std::span(slots)));
    } catch (const Error& error) {
        fail(error.fault(), "the shard's index: ", error.what());
    }
    const std::uint64_t begin = at_start_ ? encoded_size() : 0;
    const std::uint64_t end = at_start_ ? shard_size : shard_size - encoded_size();
    for (const ShardSlot& slot : slots) {
        if (slot.is_present() && (slot.offset < begin || slot.offset > end || slot.length > end - slot.offset)) {
            fail(Fault::damaged, "the shard's index puts ", slot.length, " bytes at offset ", slot.offset,
                 ", outside the data of a shard of ", shard_size, " bytes");
        }
    }
    return slots;
}

std::vector<ShardSlot> ShardIndexCodec::slots_of(ByteView shard) const {
    const std::size_t size = std::min<std::uint64_t>(shard.size(), encoded_size());
    return decode(at_start_ ? shard.first(size) : shard.last(size), shard.size());
}

Rope ShardIndexCodec::assemble(std::span<const std::optional<ByteView>> chunks) const {
    std::vector<ShardSlot> slots;
    slots.reserve(chunks.size());
    std::uint64_t at = at_start_ ? encoded_size() : 0;
    for (const std::optional<ByteView>& chunk : chunks) {
        slots.push_back(chunk ? ShardSlot{at, chunk->size()} : ShardSlot{});
        at += chunk ? chunk->size() : 0;
    }
    const auto index = [&] { return chain_.encode(std::as_bytes(std::span(slots))); };
    Rope shard;
    if (at_start_) shard.append(index());
    for (const std::optional<ByteView>& chunk : chunks) shard.append(chunk.value_or(ByteView()));
    if (!at_start_) shard.append(index());
    return shard;
}

}  // namespace h5zarr
