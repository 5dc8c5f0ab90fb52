#pragma once

#include "array/transfer.hpp"

namespace h5zarr {

/// Speeds up a program that steps along the last dimension, as in `a[:, :, x]`. Such a plane uses one element of each
/// cache line that the processor loads, and the next planes use the same lines. So several planes are copied out of
/// the chunks in one pass, each packed, and are kept in the cache until the program asks for them.
class PlanePrefetch {
public:
    explicit PlanePrefetch(TransferContext& context) : context_(context) {}

    /// Reads a hyperslab that is checked and not empty. False if it is no step of such a scan.
    bool read(Hyperslab slab, std::byte* out, IndexView strides, const Mover& mover);
    /// Must be called before the array, or what is cached of it, changes.
    void clear();

private:
    using Planes = std::shared_ptr<const CleanChunk>;

    /// Whether a hyperslab is the last one, moved forward along the last dimension as far as that one was.
    bool continues(Hyperslab slab);
    /// Null unless the plane at this index of the last dimension is cached.
    Planes gathered_at(Index place);
    /// Null where the chunk or the cache has no room for a second plane.
    Planes gather(Hyperslab slab);
    void drop_planes();

    TransferContext& context_;
    CacheTable<CleanChunk> cached_;  ///< has one entry, with all the gathered planes
    std::vector<Span> last_;
    Index step_ = 0;
    Span planes_{.count = 0};  ///< where the gathered ones lie along the last dimension
};

}  // namespace h5zarr
