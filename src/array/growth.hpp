// Growth is saved after the chunks that it uncovers, so for a while a writer has values past the stored shape. Two
// rules keep that safe beside other writers.
//
// It holds a lease meanwhile, by which the next one to grow the array tells those values from a killed writer's.
//
// The elements that it added must be unwritten when it first stores them. Two appenders that both took row 7 meet
// there, under the key's lock or conditional put, and the later one fails.
#pragma once

#include <mutex>

#include "array/batch.hpp"
#include "array/margin.hpp"
#include "select/selection.hpp"

namespace h5zarr {

/// The name of the lease, in the array's folder.
inline constexpr const char* growing_lease = "_h5zarr_growing";

/// What one process has added to an array. Any thread may call.
class Growth {
public:
    Growth(const Layout& layout, const Shape& saved_shape);

    void grow(const Shape& shape);
    /// Notes the rows that a write fills wholly.
    void note_write(Hyperslab slab);
    /// Throws where another writer may have cleared the values past the stored shape.
    void check_lease();
    /// Gives the lease back, once the shape is saved or given up. False if there was none.
    bool settle();
    /// Starts anew from a shape that was loaded or shrunk: all its elements may be overwritten.
    void reset(const Shape& shape);

    /// Takes the lease, if a key reaches past the stored shape.
    void before_storing(IndexView key);
    /// Whether a batch has added elements that it is the first to store.
    [[nodiscard]] bool has_new_elements(const Batch& batch);
    /// Throws unless a draft's new elements are unwritten in its stored chunk.
    void require_unwritten(IndexView index, const Batch& batch, const Chunk& stored, const Shape& stored_shape);
    void note_stored(const Batch& batch);

private:
    [[nodiscard]] Index elements_to_fill(IndexView index) const;
    [[noreturn]] void fail_as_conflict(IndexView index) const;

    const Layout& layout_;
    std::mutex mutex_;  ///< guards what follows, but for the lease
    Margin unsaved_;
    Margin added_;
    Shape filled_;  ///< the unsaved rows were written wholly, up to this shape
    /// The added elements that this process has stored, and may store again; nothing for all of a chunk.
    IndexMap<std::optional<ChangeMask>> stored_;
    std::size_t stored_bytes_ = 0;
    std::mutex lease_mutex_;
    std::unique_ptr<Lease> lease_;
};

}  // namespace h5zarr
