#pragma once

#include <cstdint>
#include <vector>

#include "select/copy.hpp"

namespace h5zarr {

/// Which elements of a chunk were written. It holds a bit for each element only while the chunk is partly written.
class ChangeMask {
public:
    explicit ChangeMask(Index elements) : elements_(elements) {}

    [[nodiscard]] bool is_full() const { return changed_ == elements_; }

    [[nodiscard]] Index count() const { return changed_; }
    /// The memory that it holds.
    [[nodiscard]] std::size_t weight() const { return words_.size() * sizeof(std::uint64_t); }

    void mark(const Lattice& lattice);
    /// Marks what another mask of the same chunk has.
    void add(const ChangeMask& other);
    /// Calls `visit(first, count)` for each run of written elements in a range, or else of unwritten ones.
    void for_each_run(bool written, Index first, Index count, FunctionRef<void(Index, Index)> visit) const;
    [[nodiscard]] bool covers(const Lattice& lattice) const;
    /// Copies those of a lattice's elements that were written.
    void copy_changed(const Lattice& lattice, const std::byte* chunk, std::byte* memory, const Mover& mover) const;

private:
    void mark_run(Index first, Index end);
    /// The first element from `first` on whose bit is `set`, or `end` if there is none before that.
    [[nodiscard]] Index find(bool set, Index first, Index end) const;
    [[nodiscard]] bool has(Index element) const { return (words_[element / 64] >> (element % 64) & 1U) != 0; }

    Index elements_;
    Index changed_ = 0;
    std::vector<std::uint64_t> words_;
};

}  // namespace h5zarr
