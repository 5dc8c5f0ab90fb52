// `sharding_indexed` as one step of a chain, which takes a shard whole. An array whose only codec it is reads inner
// chunks by range instead; see `outer_sharding`.
#include <algorithm>

#include "codec/codec.hpp"
#include "codec/shard_index.hpp"
#include "codec/strided.hpp"
#include "codec/vlen.hpp"

namespace h5zarr {
namespace {

constexpr int max_shard_nesting = 8;

int shard_nesting(const Json& configuration) {
    int below = 0;
    for (const std::string_view key : {"codecs", "index_codecs"}) {
        for (const Json& codec : member(configuration, key)) {
            if (codec.is_object()) below = std::max(below, shard_nesting(member(codec, "configuration")));
        }
    }
    return member(configuration, "codecs").is_null() ? 0 : below + 1;
}

class ShardCodec : public Codec {
public:
    ShardCodec(const Sharding& sharding, Stage& stage)
        : shard_(stage.chunk),
          inner_shape_(sharding.chunk_shape),
          index_(sharding, shard_.shape),
          inner_(sharding.codecs, {shard_.type, inner_shape_, shard_.fill}),
          shard_strides_(element_strides(shard_.shape)),
          inner_strides_(element_strides(inner_shape_)) {
        // A shard may hold unused bytes, so this allows twice what its chunks need.
        const std::uint64_t chunks = checked_product(slot_count(), inner_.max_encoded_size());
        stage.compress(2 * std::min(chunks, 2 * max_chunk_bytes) + index_.encoded_size());
        stage.is_lossy |= inner_.is_lossy();
    }

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        std::vector<Buffer> chunks;
        if (shard_.type.is_variable()) {
            const std::vector<std::string_view> values = unpack_values(decoded, volume(shard_.shape));
            std::vector<std::string_view> part(volume(inner_shape_));
            for (std::size_t slot = 0; slot < slot_count(); ++slot) {
                take(slot, std::as_bytes(std::span(values)), std::as_writable_bytes(std::span(part)), sizeof part[0]);
                chunks.push_back(inner_.encode_values(std::vector<std::string>(part.begin(), part.end())));
            }
        } else {
            Buffer part(volume(inner_shape_) * shard_.type.size);
            for (std::size_t slot = 0; slot < slot_count(); ++slot) {
                take(slot, decoded, part.span(), shard_.type.size);
                chunks.push_back(inner_.encode(part.view()));
            }
        }
        std::vector<std::optional<ByteView>> views;
        views.reserve(chunks.size());
        for (const Buffer& chunk : chunks) views.emplace_back(chunk.view());
        return index_.assemble(views).joined();
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        const std::vector<ShardSlot> slots = index_.slots_of(encoded);
        if (shard_.type.is_variable()) return out.adopt(decode_packed(encoded, slots));
        const std::size_t width = shard_.type.size;
        const ByteSpan room = out.reserve(volume(shard_.shape) * width);
        Buffer part(volume(inner_shape_) * width);
        const Shape repeated(inner_shape_.size(), 0);
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            if (slots[slot].is_present()) {
                inner_.decode(encoded.subspan(slots[slot].offset, slots[slot].length), part.span());
                place(slot, part.view(), inner_strides_, room, width);
            } else {
                std::string fill = shard_.fill;
                fill.resize(width);
                place(slot, bytes_of(fill), repeated, room, width);
            }
        }
        return room;
    }

private:
    [[nodiscard]] Buffer decode_packed(ByteView encoded, const std::vector<ShardSlot>& slots) const {
        std::vector<std::string_view> values(volume(shard_.shape), shard_.fill);
        std::vector<std::vector<std::string>> held;
        std::uint64_t total = 0;
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            if (!slots[slot].is_present()) continue;
            held.push_back(inner_.decode_values(encoded.subspan(slots[slot].offset, slots[slot].length)));
            const std::vector<std::string_view> part(held.back().begin(), held.back().end());
            for (const std::string_view value : part) total += value.size();
            if (total > max_variable_chunk_bytes) fail(Fault::unsupported, "its values pass the limit of a chunk");
            place(slot, std::as_bytes(std::span(part)), inner_strides_, std::as_writable_bytes(std::span(values)),
                  sizeof part[0]);
        }
        return pack_values(values);
    }

    [[nodiscard]] std::size_t slot_count() const { return volume(index_.chunks_per_shard()); }

    /// The shard's element at which an inner chunk begins.
    [[nodiscard]] std::size_t corner(std::size_t slot) const {
        const Shape& grid = index_.chunks_per_shard();
        std::size_t element = 0;
        for (std::size_t d = grid.size(); d-- > 0; slot /= grid[d]) {
            element += slot % grid[d] * inner_shape_[d] * shard_strides_[d];
        }
        return element;
    }

    void take(std::size_t slot, ByteView shard, ByteSpan part, std::size_t width) const {
        copy_box(shard.data() + corner(slot) * width, shard_strides_, part.data(), inner_strides_, inner_shape_, width);
    }

    void place(std::size_t slot, ByteView part, const Shape& strides, ByteSpan shard, std::size_t width) const {
        copy_box(part.data(), strides, shard.data() + corner(slot) * width, shard_strides_, inner_shape_, width);
    }

    ChunkSpec shard_;
    Shape inner_shape_;
    ShardIndexCodec index_;
    CodecChain inner_;
    Shape shard_strides_;
    Shape inner_strides_;
};

}  // namespace

CodecPtr make_sharding(const Settings& settings, Stage& stage) {
    if (shard_nesting(settings.json()) > max_shard_nesting) {
        fail(Fault::unsupported, "shards are nested more than ", max_shard_nesting, " deep");
    }
    return std::make_unique<ShardCodec>(parse_sharding(settings.json()), stage);
}

}  // namespace h5zarr
