#pragma once

#include "array/array.hpp"
#include "hdf5/team.hpp"

namespace h5zarr {

/// One collective write. Each key of the array has one owner among the ranks. Every rank sends its elements to their
/// keys' owners, which encode and store each key once.
class CollectiveWrite {
public:
    /// `shape` is the array's current one.
    CollectiveWrite(Team& team, const ArrayMetadata& metadata, const Shape& shape);

    /// Takes this rank's elements, packed in the stored type.
    void add(const Selection& selection, const std::byte* elements);
    /// Collective. When it returns, every rank's elements are in the store.
    void exchange_and_store(Array& array);

private:
    [[nodiscard]] std::size_t owner_of(Index offset) const;

    Team& team_;
    const ArrayMetadata& metadata_;
    Shape shape_;
    std::vector<std::string> runs_;  ///< for each rank
    std::vector<std::string> elements_;
};

}  // namespace h5zarr
