#pragma once

#include "array/transfer.hpp"

namespace h5zarr {

/// Where the stored chunks of one read go: into the caller's memory, the cache, or both. Any thread may call.
class Reading {
public:
    /// With no `memory`, chunks only go into the cache.
    Reading(Holdings& array, const Plan& planned, std::byte* memory, const Mover& moving, const std::atomic<bool>* stop)
        : holdings(array),
          layout(array.layout),
          plan(planned),
          kept(planned.parts()),
          out_(memory),
          mover_(moving),
          stop_(stop) {}

    [[nodiscard]] bool is_cancelled() const { return stop_ != nullptr && *stop_; }

    /// Copies a part from its chunk.
    void deliver(std::size_t part, const Fetched& fetched) const;
    /// Decodes a chunk, which may be absent, then delivers it and, if it is to be kept, caches it.
    void accept(std::size_t part, std::optional<ByteView> encoded) const;
    /// The same for a chunk that is `length` bytes of a value. Of a raw chunk it reads only what is needed.
    void accept_from(std::size_t part, const Snapshot& value, std::uint64_t offset, std::uint64_t length) const;

    Holdings& holdings;
    const Layout& layout;
    const Plan& plan;
    std::vector<bool> kept;  ///< for each part, whether its chunk goes into the cache
    ByteSpan packed_output;  ///< all of the caller's memory, where the elements follow each other

private:
    [[nodiscard]] bool may_split() const;
    /// Where a chunk lies in the caller's memory, if it does so as a whole and as it is.
    [[nodiscard]] ByteSpan place_in_memory(std::size_t part, IndexView index) const;
    void keep_or_charge(std::size_t part, IndexView index, Fetched fetched) const;
    void charge(IndexView index, std::size_t bytes) const;
    std::size_t read_in_place(const Lattice& lattice, const Snapshot& value, std::uint64_t offset) const;

    std::byte* out_;
    const Mover& mover_;
    const std::atomic<bool>* stop_;
};

/// These get the chunks of some keys from the store, and hand each to the reading once.
void fetch_local(const Reading& reading, std::span<const KeyParts> keys);
void fetch_remote(const Reading& reading, std::span<const KeyParts> keys);

}  // namespace h5zarr
