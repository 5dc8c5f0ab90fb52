#pragma once

#include "array/margin.hpp"

namespace h5zarr {

/// The removal of the values that are stored in a margin of an array: what a shrink cuts off, or what a killed writer
/// or another tool left past the shape.
class Trim {
public:
    /// Finds the keys that hold such values, and changes nothing. A few keys are tried one by one, unless `lists`.
    /// Throws where they are too many to try and the host cannot list.
    Trim(const Layout& layout, Margin margin, bool lists = false);

    [[nodiscard]] bool is_empty() const { return beyond_.empty() && on_edge_.empty(); }
    /// Whether a listing was searched, which also covers what lies past the margin's outer shape.
    [[nodiscard]] bool has_listed() const { return has_listed_; }

    /// Deletes the keys inside the margin, and sets fill values in those on its edge.
    void run(Store& store) const;

private:
    [[nodiscard]] std::vector<ChunkIndex> possible_keys(const Shape& outer_keys) const;
    void examine(const std::vector<ChunkIndex>& keys);
    [[nodiscard]] bool has_values(IndexView key) const;
    [[nodiscard]] std::optional<Buffer> trimmed(IndexView key, const std::optional<Buffer>& stored) const;
    void spread(std::size_t count, FunctionRef<void(std::size_t)> task) const;

    const Layout& layout_;
    Margin margin_;
    bool has_listed_ = false;
    std::vector<std::string> beyond_;
    std::vector<ChunkIndex> on_edge_;
};

}  // namespace h5zarr
