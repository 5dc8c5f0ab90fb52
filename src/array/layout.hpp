#pragma once

#include <new>
#include <optional>

#include "array/chunk.hpp"
#include "codec/shard_index.hpp"
#include "format/metadata.hpp"
#include "select/copy.hpp"
#include "select/grid.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// One encoded chunk, or nothing, for each slot of a key.
using Slots = std::vector<std::optional<ByteView>>;

/// How an array's chunks become keys and bytes. A key holds one chunk in each of its slots: a shard has many, and
/// any other key has one. Any thread may use it; its path and shape change only while no other does.
class Layout {
public:
    Layout(Store& owner, std::string folder, ArrayMetadata described);

    [[nodiscard]] bool is_regular() const { return metadata.edges.empty(); }
    /// Whether the stored bytes of a chunk are its elements.
    [[nodiscard]] bool is_raw() const { return is_raw_; }

    [[nodiscard]] Coordinates key_of(IndexView chunk) const;
    [[nodiscard]] std::size_t slot_of(IndexView chunk) const;
    [[nodiscard]] Coordinates chunk_in(IndexView key, std::size_t slot) const;
    [[nodiscard]] std::string name_of_key(IndexView key) const;

    [[nodiscard]] Index elements(IndexView chunk) const;
    /// Those of its elements that lie inside the array's shape.
    [[nodiscard]] Index elements_inside(IndexView chunk) const;
    [[nodiscard]] std::size_t decoded_size(IndexView chunk) const { return elements(chunk) * element_size(); }
    /// In a decoded chunk.
    [[nodiscard]] std::size_t element_size() const { return same.to_size; }
    /// About how much memory it takes to rewrite one key.
    [[nodiscard]] std::size_t merge_size() const { return 2 * volume(metadata.chunk_shape) * element_size(); }
    [[nodiscard]] std::uint64_t max_encoded_size(IndexView chunk) const;
    [[nodiscard]] const std::byte* fill_element() const;

    [[nodiscard]] Chunk uninitialised(IndexView chunk) const;
    /// Fill values where the chunk is absent.
    [[nodiscard]] Chunk decode(IndexView chunk, std::optional<ByteView> encoded) const;
    void decode_into(IndexView chunk, ByteView encoded, ByteSpan elements) const;
    [[nodiscard]] Buffer encode(IndexView chunk, const Chunk& decoded) const;

    /// The chunks in a key's value, which may be absent.
    [[nodiscard]] Slots split(IndexView key, const std::optional<Buffer>& value) const;
    /// Where a shard's index lies in it.
    [[nodiscard]] Range index_range() const;
    [[nodiscard]] std::vector<ShardSlot> decode_index(IndexView key, ByteView index, std::uint64_t shard_size) const;

    /// Runs `work`, and adds the key to its failure.
    template <class Work>
    auto naming(IndexView key, const Work& work) const {
        try {
            return work();
        } catch (const Error& error) {
            fail(error.fault(), name_of_key(key), ": ", error.what());
        } catch (const std::bad_alloc&) {
            fail(Fault::other, name_of_key(key), ": not enough memory for this chunk");
        }
    }

    Store& store;
    std::string path;
    ArrayMetadata metadata;
    Mover same;  ///< from decoded elements to decoded elements
    Shape chunk_shape;
    Grid grid;
    std::optional<ShardIndexCodec> shards;
    std::size_t slot_count = 1;

private:
    Layout(Store& owner, std::string&& folder, ArrayMetadata&& described, const std::optional<Sharding>& sharding);
    [[nodiscard]] CodecChain chain_of(IndexView chunk) const;

    CodecChain chain_;
    bool index_at_start_;
    bool is_raw_;
};

}  // namespace h5zarr
