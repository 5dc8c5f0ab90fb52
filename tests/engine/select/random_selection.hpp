#pragma once

#include <random>

#include "select/selection.hpp"

namespace h5zarr::testing {

/// Seeded numbers that are the same with every standard library.
class Dice {
public:
    explicit Dice(unsigned seed) : engine_(seed) {}

    Index below(Index bound) { return engine_() % bound; }
    Index between(Index low, Index high) { return low + below(high - low + 1); }

    Shape shape(std::size_t rank, Index low, Index high) {
        Shape lengths(rank);
        for (Index& length : lengths) length = between(low, high);
        return lengths;
    }

private:
    std::mt19937_64 engine_;
};

/// A selection of any kind in a shape that is not empty, with its elements worked out one by one.
struct RandomSelection {
    RandomSelection(Dice& dice, const Shape& shape) : kind(dice.below(shape.empty() ? 3 : 4)) {
        if (kind < 2) {
            offsets = {0};
            for (const Index length : shape) add_span(dice, length);
        } else if (kind == 2) {
            for (Index n = dice.between(1, 5); n > 0; --n) add_run(dice, volume(shape));
        } else {
            for (Index n = dice.between(1, 30); n > 0; --n) add_point(dice, shape);
        }
    }

    [[nodiscard]] Selection view() const {
        if (kind < 2) return Hyperslab(spans);
        return kind == 2 ? Selection(Runs(runs)) : Selection(Points{coordinates});
    }

    Index kind;
    std::vector<Span> spans;
    std::vector<Run> runs;
    std::vector<Index> coordinates;
    std::vector<Index> offsets;  ///< of each element in the array's C order

private:
    void add_span(Dice& dice, Index length) {
        Span span{0, 1, 1, length};
        if (dice.below(3) != 0) {
            span.start = dice.below(length);
            span.block = dice.between(1, std::min<Index>(length - span.start, kind == 0 ? length : 4));
            span.stride = span.block + dice.below(5);
            span.count = dice.between(1, (length - span.start - span.block) / span.stride + 1);
        }
        spans.push_back(span);
        std::vector<Index> longer;
        for (const Index outer : offsets) {
            for (Index i = 0; i < span.count; ++i) {
                for (Index k = 0; k < span.block; ++k)
                    longer.push_back(outer * length + span.start + i * span.stride + k);
            }
        }
        offsets = std::move(longer);
    }

    void add_run(Dice& dice, Index total) {
        const Index offset = dice.below(total);
        runs.push_back({offset, dice.between(1, total - offset)});
        for (Index i = 0; i < runs.back().length; ++i) offsets.push_back(offset + i);
    }

    void add_point(Dice& dice, const Shape& shape) {
        Index offset = 0;
        for (const Index length : shape) offset = offset * length + coordinates.emplace_back(dice.below(length));
        offsets.push_back(offset);
    }
};

}  // namespace h5zarr::testing
