#include "select/plan.hpp"

#include "select/peel.hpp"
#include "select/projection.hpp"

namespace h5zarr {
namespace {

/// A hyperslab's parts are the product of its cuts, so they need not be listed.
class ProjectedPlan final : public Plan {
public:
    ProjectedPlan(Hyperslab slab, const Grid& grid, const Coordinates& strides)
        : slab_(slab.begin(), slab.end()), strides_(strides.to_vector()), cuts_(slab.size()) {
        for (std::size_t d = 0; d < slab.size(); ++d) {
            for (Index position = 0; position < slab[d].size(); position = cuts_[d].back().end()) {
                cuts_[d].push_back(cut_at(slab[d], grid[d], position));
            }
            counts_.push_back(cuts_[d].size());
        }
    }

    [[nodiscard]] std::size_t parts() const override { return volume(counts_); }

    [[nodiscard]] Coordinates chunk(std::size_t part) const override {
        Coordinates at = unravel(part, counts_);
        for (std::size_t d = 0; d < cuts_.size(); ++d) at[d] = cuts_[d][at[d]].cell.chunk;
        return at;
    }

    [[nodiscard]] Index selected(std::size_t part) const override {
        const Coordinates at = unravel(part, counts_);
        Index count = 1;
        for (std::size_t d = 0; d < cuts_.size(); ++d) count *= cuts_[d][at[d]].length;
        return count;
    }

    void walk(std::size_t part, LatticeVisitor visit) const override {
        const Coordinates at = unravel(part, counts_);
        std::array<Cut, max_rank> cuts;
        for (std::size_t d = 0; d < cuts_.size(); ++d) cuts[d] = cuts_[d][at[d]];
        walk_cuts(slab_, {cuts.data(), cuts_.size()}, strides_, visit);
    }

private:
    std::vector<Span> slab_;
    Shape strides_;
    std::vector<std::vector<Cut>> cuts_;
    Shape counts_;
};

/// Points and peeled runs, put into one bucket for each chunk in the order that they come.
class BucketedPlan final : public Plan {
public:
    BucketedPlan(const Selection& selection, const Shape& shape, const Grid& grid, std::size_t element_size)
        : rank_(shape.size()), element_size_(element_size), table_(64, vacant) {
        if (const auto* points = std::get_if<Points>(&selection)) {
            for (std::size_t at = 0; at < points->coordinates.size(); at += rank_) {
                add_row(grid, points->coordinates.subspan(at, rank_), 1);
            }
            return;
        }
        for (const Run run : std::get<Runs>(selection)) {
            peel(run, shape, [&](IndexView corner, IndexView lengths) {
                const Index count = volume(lengths);
                if (rank_ == 0 || count == lengths.back()) return add_row(grid, corner, count);
                add_box(grid, corner, lengths);
            });
        }
    }

    [[nodiscard]] std::size_t parts() const override { return buckets_.size(); }
    [[nodiscard]] Index selected(std::size_t part) const override { return buckets_[part].selected; }

    [[nodiscard]] Coordinates chunk(std::size_t part) const override {
        Coordinates index(rank_);
        for (std::size_t d = 0; d < rank_; ++d) index[d] = chunks_[part * rank_ + d];
        return index;
    }

    void walk(std::size_t part, LatticeVisitor visit) const override {
        for (const Fragment& fragment : buckets_[part].fragments) {
            Lattice lattice(fragment.chunk, fragment.memory);
            if ((fragment.length & box_flag) == 0) {
                lattice.nest({fragment.length, 1, element_size_});
            } else {
                for (std::size_t i = fragment.length ^ box_flag; steps_[i].count != 0; ++i) lattice.nest(steps_[i]);
            }
            visit(lattice);
        }
    }

private:
    static constexpr Index box_flag = Index{1} << 63U;
    static constexpr std::size_t vacant = ~std::size_t{0};

    /// A lattice, stored compactly. Where `box_flag` is set, the length is instead where its loops begin in `steps_`.
    struct Fragment {
        Index chunk;
        Index memory;
        Index length;
    };

    struct Bucket {
        std::vector<Fragment> fragments;
        Index selected = 0;
    };

    /// Projects a box of one row, which is what most runs and all points are.
    void add_row(const Grid& grid, IndexView corner, Index length) {
        for (Index done = 0; done < length;) {
            Index offset = 0;
            Index room = 1;
            for (std::size_t d = 0; d < rank_; ++d) {
                const Index index = corner[d] + (d + 1 == rank_ ? done : 0);
                const Cell cell = grid[d].cell_at(index);
                scratch_[d] = cell.chunk;
                offset = offset * cell.length + (index - cell.start);
                room = cell.length - (index - cell.start);
            }
            const Index count = std::min(room, length - done);
            add({scratch_.data(), rank_}, {offset, memory_, count}, count);
            memory_ += count * element_size_;
            done += count;
        }
    }

    void add_box(const Grid& grid, IndexView corner, IndexView lengths) {
        box_.resize(rank_);
        for (std::size_t d = 0; d < rank_; ++d) box_[d] = {corner[d], 1, 1, lengths[d]};
        const Coordinates strides = packed_strides(lengths, element_size_);
        for_each_chunk(box_, grid, [&](IndexView index, std::span<const Cut> cuts) {
            walk_cuts(box_, cuts, strides, [&](const Lattice& lattice) {
                add(index, {lattice.chunk, memory_ + lattice.memory, box_flag | steps_.size()}, lattice.size());
                for (const Step& step : lattice.steps()) steps_.push_back(step);
                steps_.push_back({0, 0, 0});
            });
            return true;
        });
        memory_ += volume(lengths) * element_size_;
    }

    void add(IndexView index, Fragment fragment, Index count) {
        std::size_t part = place_of(index);
        if (part == vacant) {
            part = place_of(index) = buckets_.size();
            buckets_.emplace_back();
            chunks_.insert(chunks_.end(), index.begin(), index.end());
            if (buckets_.size() * 4 > table_.size()) grow_table();
        }
        buckets_[part].fragments.push_back(fragment);
        buckets_[part].selected += count;
    }

    [[nodiscard]] IndexView index_of(std::size_t part) const { return IndexView(chunks_).subspan(part * rank_, rank_); }

    /// The slot of the open-addressed table that holds a chunk's part, or the empty one where it belongs.
    std::size_t& place_of(IndexView index) {
        for (std::size_t probe = IndexHash()(index);; ++probe) {
            std::size_t& place = table_[probe & (table_.size() - 1)];
            if (place == vacant || IndexEqual()(index_of(place), index)) return place;
        }
    }

    void grow_table() {
        table_.assign(table_.size() * 2, vacant);
        for (std::size_t part = 0; part < buckets_.size(); ++part) place_of(index_of(part)) = part;
    }

    std::size_t rank_;
    std::size_t element_size_;
    std::vector<std::size_t> table_;
    std::vector<Index> chunks_;  ///< each bucket's chunk index
    std::vector<Bucket> buckets_;
    std::vector<Step> steps_;  ///< the loops of boxes; a count of 0 ends each
    Index memory_ = 0;         ///< of the next element to be added
    std::vector<Span> box_;
    std::array<Index, max_rank> scratch_{};
};

}  // namespace

std::unique_ptr<Plan> make_plan(const Selection& selection, const Shape& shape, const Grid& grid,
                                std::size_t element_size, IndexView strides) {
    if (const auto* slab = std::get_if<Hyperslab>(&selection)) {
        return std::make_unique<ProjectedPlan>(*slab, grid, memory_strides(*slab, strides, element_size));
    }
    return std::make_unique<BucketedPlan>(selection, shape, grid, element_size);
}

}  // namespace h5zarr
