#include "array/change_mask.hpp"

#include <algorithm>
#include <bit>

namespace h5zarr {
namespace {

constexpr std::uint64_t all_bits = ~std::uint64_t{0};

}  // namespace

void ChangeMask::mark(const Lattice& lattice) {
    if (is_full()) return;
    if (lattice.size() == elements_) {
        changed_ = elements_;
    } else {
        words_.resize((elements_ + 63) / 64);
        for_each_row(lattice, [this](Index element, Index, Step step) {
            if (step.chunk == 1) return mark_run(element, element + step.count);
            for (Index i = 0; i < step.count; ++i, element += step.chunk) {
                changed_ += has(element) ? 0 : 1;
                words_[element / 64] |= std::uint64_t{1} << (element % 64);
            }
        });
    }
    if (is_full()) words_ = std::vector<std::uint64_t>();
}

void ChangeMask::add(const ChangeMask& other) {
    other.for_each_run(true, 0, elements_, [this](Index first, Index count) {
        Lattice run(first, 0);
        run.nest({count, 1, 0});
        mark(run);
    });
}

void ChangeMask::for_each_run(bool written, Index first, Index count, FunctionRef<void(Index, Index)> visit) const {
    if (words_.empty()) return is_full() == written ? visit(first, count) : void();
    const Index end = first + count;
    for (Index start = find(written, first, end); start < end;) {
        const Index stop = find(!written, start, end);
        visit(start, stop - start);
        start = find(written, stop, end);
    }
}

void ChangeMask::mark_run(Index first, Index end) {
    while (first < end) {
        const Index count = std::min(64 - first % 64, end - first);
        const std::uint64_t bits = all_bits >> (64 - count) << (first % 64);
        std::uint64_t& word = words_[first / 64];
        changed_ += (word & bits) == 0 ? count : static_cast<Index>(std::popcount(bits & ~word));
        word |= bits;
        first += count;
    }
}

Index ChangeMask::find(bool set, Index first, Index end) const {
    for (; first < end; first += 64 - first % 64) {
        const std::uint64_t word = (set ? words_[first / 64] : ~words_[first / 64]) >> (first % 64);
        if (word != 0) return std::min(end, first + static_cast<Index>(std::countr_zero(word)));
    }
    return end;
}

bool ChangeMask::covers(const Lattice& lattice) const {
    if (is_full()) return true;
    bool covered = lattice.size() <= changed_;
    if (!covered) return false;
    for_each_row(lattice, [&](Index element, Index, Step step) {
        if (step.chunk == 1) {
            covered = covered && find(false, element, element + step.count) == element + step.count;
        } else {
            for (Index i = 0; covered && i < step.count; ++i) covered = has(element + i * step.chunk);
        }
    });
    return covered;
}

void ChangeMask::copy_changed(const Lattice& lattice, const std::byte* chunk, std::byte* memory,
                              const Mover& mover) const {
    if (is_full()) return copy_from_chunk(lattice, chunk, memory, mover);
    if (changed_ == 0) return;
    for_each_row(lattice, [&](Index first, Index place, Step step) {
        const auto copy = [&](Index offset, Index count) {
            mover.move({memory + place + offset * step.memory, step.memory,
                        chunk + (first + offset * step.chunk) * mover.from_size, mover.from_size, count});
        };
        if (step.chunk != 1) {
            for (Index i = 0; i < step.count; ++i) {
                if (has(first + i * step.chunk)) copy(i, 1);
            }
            return;
        }
        for_each_run(true, first, step.count, [&](Index start, Index count) { copy(start - first, count); });
    });
}

}  // namespace h5zarr
