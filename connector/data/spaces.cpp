#include "data/spaces.hpp"

#include <algorithm>
#include <limits>

namespace h5zarr {
namespace {

using Corner = std::array<Index, max_rank>;

/// No call tells a selection's offset, but its bounds include it.
Corner lowest_corner(hid_t space) {
    Corner low;
    Corner high;
    check(H5Sget_select_bounds(space, low.data(), high.data()));
    return low;
}

Shape point_list(hid_t space, const SpaceView& view) {
    Shape coordinates(checked_product(view.count, view.rank));
    check(H5Sget_select_elem_pointlist(space, 0, view.count, coordinates.data()));
    const Corner low = lowest_corner(space);
    for (std::size_t dim = 0; dim < view.rank; ++dim) {
        Index least = std::numeric_limits<Index>::max();
        for (std::size_t at = dim; at < coordinates.size(); at += view.rank) least = std::min(least, coordinates[at]);
        if (least == low[dim]) continue;
        for (std::size_t at = dim; at < coordinates.size(); at += view.rank) coordinates[at] += low[dim] - least;
    }
    return coordinates;
}

/// The distance between selected indices, if it is always the same.
std::optional<Index> even_step(const Span& span) {
    if (span.count == 1 || span.stride == span.block) return 1;
    return span.block == 1 ? std::optional(span.stride) : std::nullopt;
}

}  // namespace

RunReader::RunReader(hid_t space) : iterator_(H5Ssel_iter_create(space, 1, H5S_SEL_ITER_SHARE_WITH_DATASPACE)) {}

std::span<const Run> RunReader::next(Index elements) {
    constexpr std::size_t runs_per_call = 4096;
    constexpr std::size_t runs_per_batch = 1 << 20;
    offsets_.resize(std::min<Index>(runs_per_call, elements));
    lengths_.resize(offsets_.size());
    runs_.clear();
    while (elements > 0 && runs_.size() < runs_per_batch) {
        std::size_t count = 0;
        std::size_t taken = 0;
        check(H5Ssel_iter_get_seq_list(iterator_, offsets_.size(), elements, &count, &taken, offsets_.data(),
                                       lengths_.data()));
        if (count == 0) break;
        for (std::size_t at = 0; at < count; ++at) runs_.push_back({offsets_[at], lengths_[at]});
        elements -= taken;
    }
    return runs_;
}

SpaceView::SpaceView(const Shape& whole) : rank(whole.size()), count(volume(whole)) {
    std::ranges::copy(whole, lengths.begin());
    for (std::size_t dim = 0; dim < rank; ++dim) spans[dim].count = whole[dim];
}

SpaceView::SpaceView(hid_t space)
    : count(static_cast<Index>(check(H5Sget_select_npoints(space)))), kind(check(H5Sget_select_type(space))) {
    rank = static_cast<std::size_t>(check(H5Sget_simple_extent_dims(space, lengths.data(), nullptr)));
    if (count == 0) return;
    if (kind == H5S_SEL_ALL) {
        for (std::size_t dim = 0; dim < rank; ++dim) spans[dim].count = lengths[dim];
        return;
    }
    if (check(H5Sselect_valid(space)) == 0) fail(Fault::other, "selection + offset not within extent");
    is_regular = kind == H5S_SEL_HYPERSLABS && check(H5Sis_regular_hyperslab(space)) > 0;
    if (!is_regular) return;
    std::array<Corner, 4> parts;
    check(H5Sget_regular_hyperslab(space, parts[0].data(), parts[1].data(), parts[2].data(), parts[3].data()));
    const Corner low = lowest_corner(space);
    for (std::size_t dim = 0; dim < rank; ++dim) {
        const Index blocks = parts[2][dim];
        spans[dim] = {low[dim], blocks == 1 ? parts[3][dim] : parts[1][dim], blocks, parts[3][dim]};
    }
}

void for_each_batch(hid_t space, const SpaceView& view, const Shape& array_shape,
                    const std::function<void(const Selection&)>& visit) {
    const bool same_rank = view.rank == array_shape.size();
    if (same_rank && view.is_regular) return visit(view.slab());
    if (same_rank && view.kind == H5S_SEL_POINTS) return visit(Points{point_list(space, view)});
    if (!same_rank && volume(view.shape()) != volume(array_shape)) {
        fail(Fault::other, "the file dataspace has rank ", view.rank, ", but the dataset has rank ",
             array_shape.size());
    }
    // Runs are offsets into the dataspace's extent, which may date from before a resize.
    Hid resized;
    if (same_rank && !std::ranges::equal(view.shape(), array_shape)) {
        resized = Hid(H5Scopy(space));
        check(H5Sset_extent_simple(resized, static_cast<int>(view.rank), array_shape.data(), nullptr));
        if (check(H5Sselect_valid(resized)) == 0) fail(Fault::other, "selection + offset not within extent");
        space = resized;
    }
    RunReader reader(space);
    for (Runs runs; !(runs = reader.next(view.count)).empty();) visit(runs);
}

std::optional<Index> packed_start(const SpaceView& memory) {
    if (!memory.is_regular) return std::nullopt;
    Index first = 0;
    Index last = 0;
    for (std::size_t dim = 0; dim < memory.rank; ++dim) {
        const Span& span = memory.spans[dim];
        first = first * memory.lengths[dim] + span.start;
        last = last * memory.lengths[dim] + span.start + (span.count - 1) * span.stride + span.block - 1;
    }
    return last - first + 1 == memory.count ? std::optional(first) : std::nullopt;
}

std::optional<Strided> strided_like(const SpaceView& memory, Hyperslab file, std::size_t element_size) {
    if (!memory.is_regular) return std::nullopt;
    Strided layout;
    std::size_t file_dim = file.size();
    Index pitch = element_size;
    for (std::size_t dim = memory.rank; dim-- > 0; pitch *= memory.lengths[dim]) {
        const Span& span = memory.spans[dim];
        layout.start += span.start * pitch;
        if (span.size() == 1) continue;
        while (file_dim > 0 && file[file_dim - 1].size() == 1) --file_dim;
        const auto step = even_step(span);
        if (!step || file_dim == 0 || file[--file_dim].size() != span.size()) return std::nullopt;
        layout.strides[file_dim] = *step * pitch;
    }
    return layout;
}

}  // namespace h5zarr
