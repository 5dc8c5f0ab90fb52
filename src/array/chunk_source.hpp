// A chunk source says where an array's encoded chunks are. Fetching, merging of ranges, decoding and caching are the
// same for every source. docs/extending.md says how to add one.
#pragma once

#include <optional>
#include <variant>

#include "array/array.hpp"
#include "codec/shard_index.hpp"
#include "select/grid.hpp"
#include "store/store.hpp"

namespace h5zarr {

class Layout;
struct KeyParts;

/// A chunk that was never written, and reads as the fill value.
struct AbsentChunk {};

/// Bytes in a store. Where they are a key's whole value, an absent key means an absent chunk. Any other range must
/// exist.
struct StoredRange {
    ReadableStore* store = nullptr;
    std::string key;
    Range range{};

    [[nodiscard]] bool is_whole_value() const { return range.length == no_size_limit; }
    [[noreturn]] void fail_as_missing() const {
        fail(Fault::damaged, key, ": the ", range.length, " bytes at offset ", range.offset, " are missing");
    }
};

/// Where one encoded chunk is. A ByteView is the chunk itself, in memory that the source owns.
using ChunkLocation = std::variant<AbsentChunk, ByteView, StoredRange>;

/// Where the chunks lie in one version of a shard.
struct ShardIndex {
    std::string key;
    std::vector<ShardSlot> slots;  ///< empty if the shard is absent
    Version version;
    std::uint64_t shard_size = 0;

    [[nodiscard]] std::size_t weight() const { return slots.size() * sizeof(ShardSlot); }
    /// Whether a range that was fetched comes from the same version of the shard.
    [[nodiscard]] bool matches(const Value& value) const {
        return !version.empty() && value.version == version && value.total_size == shard_size;
    }
};

/// One encoded chunk, or nothing, for each slot of a key.
using Slots = std::vector<std::optional<ByteView>>;

/// Any thread may call. `key` is a position in the grid of keys (see Layout::key_of), not a store's text key.
class ChunkSource {
public:
    virtual ~ChunkSource() = default;

    /// The chunks that are located together, in each dimension. Their ranges can share a request.
    [[nodiscard]] virtual Shape chunks_per_key() const = 0;
    /// `index` is that of the chunk's key, and is null if the source has no `index_location`.
    [[nodiscard]] virtual ChunkLocation locate(IndexView chunk, const ShardIndex* index) const = 0;
    /// The chunks that exist inside the array's shape, in any order.
    [[nodiscard]] virtual std::vector<StoredChunk> list_chunks() const = 0;
    /// The codecs of a chunk that was not encoded with the array's. Null for any other.
    [[nodiscard]] virtual const CodecChain* own_codecs(IndexView /*chunk*/) const { return nullptr; }
    /// Whether each key is the one that Layout::store_key names, so that a listing of the array's folder shows all.
    [[nodiscard]] virtual bool has_zarr_keys() const { return false; }

    // For a source whose chunks are ranges of other files.

    /// Whether chunks that are not located together may lie in one store key, so that their ranges can share a request.
    [[nodiscard]] virtual bool shares_keys() const { return false; }
    /// Called before these keys are fetched, to load side by side what `locate` will need.
    virtual void prepare(std::span<const KeyParts> /*keys*/) const {}
    /// Whether a prepared chunk is remote, though the array's store may be local.
    [[nodiscard]] virtual bool has_remote_chunks() const { return false; }

    // For a source whose keys each hold an index of their own chunks. The fetchers read and cache it, and make sure
    // that it and the chunks come from one version of the key. `split` serves when they fetch the key whole.

    [[nodiscard]] virtual std::optional<StoredRange> index_location(IndexView /*key*/) const { return std::nullopt; }
    [[nodiscard]] virtual ShardIndex decode_index(IndexView /*key*/, const Value& /*fetched*/) const {
        fail(Fault::other, "this array's chunks have no index");
    }

    // For a source that can be written.

    /// The chunks in a key's whole value, which may be absent.
    [[nodiscard]] virtual Slots split(IndexView /*key*/, const std::optional<Buffer>& /*value*/) const {
        fail_as_read_only();
    }
    /// The inverse of `split`. The value points into the slots' bytes.
    [[nodiscard]] virtual Rope assemble(IndexView /*key*/, const Slots& /*slots*/) const { fail_as_read_only(); }

private:
    [[noreturn]] static void fail_as_read_only() { fail(Fault::unsupported, "this array's chunks are read-only"); }
};

/// A Zarr array's own chunks: in shards, or else one to a key. The source refers to `layout`, which owns it.
std::unique_ptr<ChunkSource> make_zarr_source(const Layout& layout, const std::optional<Sharding>& sharding);
/// `zarr` itself, unless the array's store is a reference set or an Icechunk repository.
std::unique_ptr<ChunkSource> through_references(const Layout& layout, std::unique_ptr<ChunkSource> zarr);

}  // namespace h5zarr
