#pragma once

// From HDF5's dataspaces to the engine's selections.

#include <array>
#include <optional>

#include "hdf5/space.hpp"
#include "select/selection.hpp"

namespace h5zarr {

/// Hands out a dataspace's selection as runs, in order, a bounded batch at a time.
class RunReader {
public:
    explicit RunReader(hid_t space);

    /// The next runs: at most `elements` elements in at most a batch of runs. Empty at the end.
    std::span<const Run> next(Index elements);

private:
    Hid iterator_;
    std::vector<hsize_t> offsets_;
    std::vector<std::size_t> lengths_;
    std::vector<Run> runs_;
};

/// A dataspace's extent and, if that is what it selects, its regular hyperslab, with the selection's offset applied.
struct SpaceView {
    explicit SpaceView(hid_t space);
    /// All of a shape.
    explicit SpaceView(const Shape& whole);

    [[nodiscard]] Hyperslab slab() const { return {spans.data(), rank}; }
    [[nodiscard]] std::span<const Index> shape() const { return {lengths.data(), rank}; }

    std::size_t rank = 0;
    Index count = 0;
    H5S_sel_type kind = H5S_SEL_ALL;
    bool is_regular = true;
    std::array<Index, max_rank> lengths{};
    std::array<Span, max_rank> spans;
};

/// Visits what a file dataspace selects of an array, as one selection or as consecutive batches of runs.
void for_each_batch(hid_t space, const SpaceView& view, const Shape& array_shape,
                    const std::function<void(const Selection&)>& visit);

/// Where a memory selection begins, in elements, if its elements follow each other.
std::optional<Index> packed_start(const SpaceView& memory);

/// A memory selection that has the shape of the file's, with its elements evenly spaced in each dimension.
struct Strided {
    Index start = 0;  ///< in bytes
    std::array<Index, max_rank> strides{};
};
std::optional<Strided> strided_like(const SpaceView& memory, Hyperslab file, std::size_t element_size);

}  // namespace h5zarr
