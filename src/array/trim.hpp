#pragma once

#include "array/outer_region.hpp"

namespace h5zarr {

/// The removal of the values that are stored in an outer region of an array: what a shrink cuts off, or what a killed
/// writer or another tool left past the shape.
class Trim {
public:
    /// Finds the keys that hold such values, and changes nothing. A few keys are tried one by one, unless `must_list`.
    /// Throws where they are too many to try and the host cannot list.
    Trim(const Layout& layout, OuterRegion region, bool must_list = false);

    [[nodiscard]] bool is_empty() const { return beyond_.empty() && on_edge_.empty(); }
    /// Whether a listing was searched, which also covers what lies past the region's outer shape.
    [[nodiscard]] bool has_listed() const { return has_listed_; }

    /// Deletes the keys inside the region, and sets fill values in those on its edge.
    void run(Store& store) const;

private:
    [[nodiscard]] std::vector<ChunkIndex> possible_keys(const Shape& outer_keys) const;
    void examine(const std::vector<ChunkIndex>& keys);
    [[nodiscard]] bool has_values(IndexView key) const;
    [[nodiscard]] std::optional<Rope> trimmed(IndexView key, const std::optional<Buffer>& stored) const;

    const Layout& layout_;
    OuterRegion region_;
    bool has_listed_ = false;
    std::vector<std::string> beyond_;  ///< keys that lie wholly in the region
    std::vector<ChunkIndex> on_edge_;  ///< keys that lie partly in it, and have values there
};

}  // namespace h5zarr
