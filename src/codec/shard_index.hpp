#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/rope.hpp"
#include "codec/chain.hpp"

namespace h5zarr {

/// The configuration of `sharding_indexed`.
struct Sharding {
    Shape chunk_shape;  ///< of an inner chunk
    std::vector<CodecSpec> codecs;
    std::vector<CodecSpec> index_codecs;
    bool index_at_start = false;
};

/// The sharding of a chain whose inner chunks can be read by range: `sharding_indexed` is its only codec. Any other
/// chain that holds it (nested, transposed or compressed) is decoded whole by CodecChain.
std::optional<Sharding> outer_sharding(const std::vector<CodecSpec>& codecs);

Sharding parse_sharding(const Json& configuration);
CodecSpec sharding_codec(const Sharding& sharding);
/// Little-endian bytes with a checksum.
std::vector<CodecSpec> default_index_codecs();

inline constexpr std::uint64_t max_chunks_per_shard = std::uint64_t{1} << 24;

/// Where one inner chunk lies in its shard.
struct ShardSlot {
    static constexpr std::uint64_t absent = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t offset = absent;
    std::uint64_t length = absent;

    [[nodiscard]] bool is_present() const { return offset != absent || length != absent; }
};

/// Reads and writes the index of shards of one shape. Slots are in C order. Any thread may use it.
class ShardIndexCodec {
public:
    /// Throws unless inner chunks divide the shard.
    ShardIndexCodec(const Sharding& sharding, const Shape& shard_shape);

    [[nodiscard]] const Shape& chunks_per_shard() const;
    [[nodiscard]] std::uint64_t encoded_size() const;

    /// Throws on a bad checksum, and on a slot that is not inside a shard of `shard_size` bytes.
    [[nodiscard]] std::vector<ShardSlot> decode(ByteView index, std::uint64_t shard_size) const;
    /// Finds the index in a whole shard, and decodes it.
    [[nodiscard]] std::vector<ShardSlot> slots_of(ByteView shard) const;
    /// A whole shard, from one encoded inner chunk or nothing for each slot. It points into the chunks.
    [[nodiscard]] Rope assemble(std::span<const std::optional<ByteView>> chunks) const;

private:
    Shape chunks_per_shard_;
    CodecChain chain_;
    bool at_start_;
};

}  // namespace h5zarr
