#pragma once

#include "array/transfer.hpp"

namespace h5zarr {

/// Serves a program that steps along the last dimension, as in `a[:, :, x]`. Each element of such a plane lies in a
/// line of the processor's cache of its own, which it shares with the next planes. So several planes are gathered in
/// one pass, each packed, and wait in the cache for their calls.
class PlaneStack {
public:
    explicit PlaneStack(Holdings& holdings) : holdings_(holdings) {}
    ~PlaneStack() { clear(); }
    PlaneStack(const PlaneStack&) = delete;
    PlaneStack& operator=(const PlaneStack&) = delete;

    /// Reads a hyperslab that is checked and not empty. False if it is no step of such a scan.
    bool read(Hyperslab slab, std::byte* out, IndexView strides, const Mover& mover);
    /// Must be called before the array, or what is cached of it, changes.
    void clear();

private:
    /// Whether a hyperslab is the last one, moved forward along the last dimension as far as that one was.
    bool continues(Hyperslab slab);
    FetchedPtr gathered_at(Index place);
    /// Null where the chunk or the cache has no room for a second plane.
    FetchedPtr gather(Hyperslab slab);
    void drop_planes();

    Holdings& holdings_;
    Shelf shelf_{holdings_.cache};
    std::vector<Span> last_;
    Index step_ = 0;
    Span planes_{.count = 0};  ///< where the gathered ones lie along the last dimension
};

}  // namespace h5zarr
