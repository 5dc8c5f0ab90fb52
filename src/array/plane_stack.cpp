#include "array/plane_stack.hpp"

#include <algorithm>

#include "select/projection.hpp"

namespace h5zarr {
namespace {

constexpr Index most_planes = 32;
/// With fewer elements, the lines of a plane stay in the processor's cache until the next call.
constexpr Index smallest_plane = 512;
/// Elements that are further apart than this share too few lines.
constexpr Index longest_step_bytes = 32;

/// The elements from one plane to the next. Planes that lay a power of two apart would compete for the same lines.
Index pitch_of(Hyperslab slab) { return element_count(slab, slab.size()) + 160; }

}  // namespace

bool PlaneStack::continues(Hyperslab slab) {
    const bool has_moved = last_.size() == slab.size() && last_.back().start < slab.back().start &&
                           std::equal(slab.begin(), slab.end() - 1, last_.begin());
    const Index step = has_moved ? slab.back().start - last_.back().start : 0;
    last_.assign(slab.begin(), slab.end());
    return std::exchange(step_, step) == step && has_moved &&
           step <= longest_step_bytes / holdings_.layout.element_size();
}

bool PlaneStack::read(Hyperslab slab, std::byte* out, IndexView strides, const Mover& mover) {
    const Layout& layout = holdings_.layout;
    if (slab.empty() || slab.back().size() != 1 || !layout.is_regular() || layout.metadata.type.is_variable()) {
        return false;
    }
    const Index elements = element_count(slab, slab.size());
    if (elements < smallest_plane) return false;
    if (!continues(slab)) {
        drop_planes();
        return false;
    }
    FetchedPtr stack = gathered_at(slab.back().start);
    if (!stack) stack = gather(slab);
    if (!stack) return false;

    const Coordinates in_stack = memory_strides(slab, {}, 1);
    const Coordinates in_memory = memory_strides(slab, strides, mover.to_size);
    Lattice plane((slab.back().start - planes_.start) / step_ * pitch_of(slab), 0);
    for (std::size_t d = 0; d < slab.size(); ++d) plane.nest({slab[d].size(), in_stack[d], in_memory[d]});
    if (strides.empty()) prepare_to_fill({out, elements * mover.to_size});
    copy_side_by_side(plane, mover.to_size, true,
                      [&](const Lattice& slice) { copy_from_chunk(slice, stack->chunk.data(), out, mover); });
    return true;
}

FetchedPtr PlaneStack::gathered_at(Index place) {
    if ((place - planes_.start) / step_ >= planes_.count) return nullptr;
    const std::lock_guard lock(holdings_.cache.mutex);
    const FetchedPtr* found = shelf_.find({});
    return found == nullptr ? nullptr : *found;
}

// The planes end with the chunk, so gathering reads no chunk that this call does not need. Within it they end at
// multiples of their number, as lines do.
FetchedPtr PlaneStack::gather(Hyperslab slab) {
    const Layout& layout = holdings_.layout;
    drop_planes();
    const std::size_t plane_bytes = pitch_of(slab) * layout.element_size();
    const Index length = layout.chunk_shape.back();
    const Index room = std::min({most_planes, length, Index{Cache::limit() / 4 / plane_bytes}});
    const Index first = slab.back().start;
    if (room < 2) return nullptr;
    const Index in_chunk = first % length;
    const Index ahead =
        std::min({room * step_ - in_chunk % (room * step_), length - in_chunk, layout.metadata.shape.back() - first});
    const Span planes{first, step_, (ahead - 1) / step_ + 1, 1};
    if (planes.count < 2) return nullptr;

    std::vector<Span> wide(slab.begin(), slab.end());
    wide.back() = planes;
    Coordinates strides = memory_strides(slab, {}, layout.element_size());
    strides[slab.size() - 1] = plane_bytes;
    Fetched stack{true, {Buffer(room * plane_bytes), {}}};
    read_selection(holdings_, Hyperslab(wide), stack.chunk.data(), strides, layout.same);
    auto shared = std::make_shared<const Fetched>(std::move(stack));
    shelf_.put({}, shared);
    planes_ = planes;
    return shared;
}

void PlaneStack::drop_planes() {
    if (std::exchange(planes_.count, 0) == 0) return;
    const std::lock_guard lock(holdings_.cache.mutex);
    shelf_.clear();
}

void PlaneStack::clear() {
    drop_planes();
    last_.clear();
}

}  // namespace h5zarr
