#pragma once

#include "array/change_mask.hpp"
#include "array/layout.hpp"

namespace h5zarr {

/// A whole chunk that the program gave encoded, or that a commit has encoded.
struct EncodedChunk {
    Buffer bytes;
    Transcoder transcode{};  ///< if set, it is yet to be run on `bytes`

    /// Makes `bytes` what is to be stored. Throws where they are not one chunk.
    void prepare(const Layout& layout, IndexView index);
    [[nodiscard]] Chunk decode(const Layout& layout, IndexView index) const;
};

/// The elements written to a chunk and not yet stored. The chunk's other elements are uninitialised.
struct DirtyChunk {
    Chunk chunk;
    ChangeMask changed;
    std::size_t weight = 0;                 ///< its share of Batch::weight
    bool counted_full = false;              ///< whether Batch::full_chunks counts it
    std::optional<EncodedChunk> encoded{};  ///< if set, `chunk` is empty, and `changed` is full

    /// Of a full chunk that is encoded, or has no codec.
    [[nodiscard]] ByteView stored_bytes() const { return (encoded ? encoded->bytes : chunk.bytes).view(); }
};

/// The dirty chunks of one key, which are stored together.
struct Batch {
    IndexMap<DirtyChunk> chunks;
    std::size_t weight = 0;        ///< the bytes of memory that the chunks hold
    std::size_t full_chunks = 0;   ///< those of which every element was written
    std::size_t merged_size = 0;   ///< of the value that a merge made of it
    bool may_be_stored = false;    ///< an earlier attempt failed after it was sent, so the key may have these values
    std::exception_ptr refusal{};  ///< why an encoded chunk was taken out of the batch

    /// Whether it replaces all of its key, so that nothing stored need be read.
    [[nodiscard]] bool is_whole(const Layout& layout) const { return full_chunks == layout.slot_count(); }
};

}  // namespace h5zarr
