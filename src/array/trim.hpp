#pragma once

#include "array/layout.hpp"

namespace h5zarr {

/// The removal of what lies between an array's old shape and its new one. It can be run again after a kill.
class Trim {
public:
    /// Finds the keys to change, and changes nothing. Throws where they are too many to try and the host cannot list.
    Trim(const Layout& layout, const Shape& old_shape, const Shape& new_shape);

    /// Deletes the keys beyond the new shape, and sets fill values beyond it in those on its edge.
    void run() const;

private:
    void try_all(const Shape& old_keys);
    void classify(IndexView key);
    [[nodiscard]] std::optional<Buffer> trimmed(IndexView key, const std::optional<Buffer>& stored) const;
    /// False if the chunk has nothing to clear.
    [[nodiscard]] bool crosses_edge(IndexView index, const Shape& edges) const;
    [[nodiscard]] bool is_beyond(IndexView index, const Shape& edges) const;
    void clear_beyond(IndexView index, Chunk& chunk) const;

    const Layout& layout_;
    Shape limit_;  ///< the new length of each dimension that shrank; no limit in the others
    std::vector<std::string> beyond_;
    std::vector<ChunkIndex> on_edge_;
};

}  // namespace h5zarr
