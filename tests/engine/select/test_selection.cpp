#include <catch2/catch_test_macros.hpp>
#include <numeric>

#include "select/peel.hpp"
#include "select/projection.hpp"
#include "select/random_selection.hpp"

namespace h5zarr::testing {
namespace {

std::vector<Index> offsets_by_runs(const Selection& selection, const Shape& shape) {
    std::vector<Index> offsets;
    const Index row = shape.empty() ? 1 : shape.back();
    for_each_run(selection, shape, [&](Run run) {
        if (run.offset % row + run.length > row) FAIL("a run leaves its row");
        for (Index i = 0; i < run.length; ++i) offsets.push_back(run.offset + i);
    });
    return offsets;
}

}  // namespace

TEST_CASE("cuts give each selected index to the chunk that holds it") {
    Dice dice(1);
    for (int round = 0; round < 2000; ++round) {
        const Shape shape = dice.shape(1, 1, 60);
        const RandomSelection selection(dice, shape);
        if (selection.spans.empty()) continue;
        const Index length = dice.between(1, 9);
        std::vector<Index> expected;
        for (const Index index : selection.offsets) expected.push_back(index / length);
        std::vector<Index> chunks;
        while (chunks.size() < expected.size()) {
            const Cut cut = cut_at(selection.spans[0], Axis(length), chunks.size());
            REQUIRE((cut.length > 0 && (chunks.empty() || chunks.back() < cut.cell.chunk)));
            chunks.insert(chunks.end(), cut.length, cut.cell.chunk);
        }
        REQUIRE(chunks == expected);
    }
}

TEST_CASE("a stride skips chunks at no cost") {
    const std::vector<Span> slab{{5, 1'000'000'000'000, 3, 1}};
    std::vector<Index> chunks;
    for_each_chunk(slab, regular_grid(Shape{10}), [&](IndexView index, std::span<const Cut>) {
        chunks.push_back(index[0]);
        return true;
    });
    CHECK(chunks == std::vector<Index>{0, 100'000'000'000, 200'000'000'000});
}

TEST_CASE("a run peels into at most 2 * rank - 1 boxes that hold its elements in order") {
    Dice dice(2);
    for (int round = 0; round < 2000; ++round) {
        const Shape shape = dice.shape(dice.between(1, 5), 1, 4);
        const Index offset = dice.below(volume(shape));
        const Run run{offset, dice.between(1, volume(shape) - offset)};
        std::vector<Index> offsets;
        std::size_t boxes = 0;
        peel(run, shape, [&](IndexView corner, IndexView lengths) {
            ++boxes;
            std::vector<Span> box;
            for (std::size_t d = 0; d < shape.size(); ++d) box.push_back({corner[d], 1, 1, lengths[d]});
            check_selection(Hyperslab(box), shape);
            for (const Index element : offsets_by_runs(Hyperslab(box), shape)) offsets.push_back(element);
        });
        std::vector<Index> expected(run.length);
        std::iota(expected.begin(), expected.end(), offset);
        REQUIRE(offsets == expected);
        REQUIRE(boxes <= 2 * shape.size() - 1);
    }
}

TEST_CASE("runs and pieces keep a selection's elements and their order") {
    Dice dice(3);
    for (int round = 0; round < 1500; ++round) {
        const Shape shape = dice.shape(dice.below(4), 1, 9);
        const RandomSelection selection(dice, shape);
        REQUIRE(element_count(selection.view(), shape.size()) == selection.offsets.size());
        REQUIRE(offsets_by_runs(selection.view(), shape) == selection.offsets);
        const Index limit = dice.between(1, 40);
        std::vector<Index> offsets;
        for_each_piece(selection.view(), shape, dice.shape(shape.size(), 1, 4), limit, [&](const Selection& piece) {
            const std::vector<Index> more = offsets_by_runs(piece, shape);
            if (more.empty() || more.size() > limit) FAIL("a piece has " << more.size() << " elements");
            offsets.insert(offsets.end(), more.begin(), more.end());
        });
        REQUIRE(offsets == selection.offsets);
    }
}

TEST_CASE("pieces end on chunk boundaries") {
    const std::vector<Span> slab{{3, 1, 1, 27}, {0, 1, 1, 10}};
    std::vector<Index> starts;
    for_each_piece(Hyperslab(slab), {30, 10}, {8, 5}, 100,
                   [&](const Selection& piece) { starts.push_back(std::get<Hyperslab>(piece)[0].start); });
    CHECK(starts == std::vector<Index>{3, 8, 16, 24});
}

TEST_CASE("a selection that passes the shape is refused") {
    const auto check = [](Span span) { check_selection(Hyperslab(&span, 1), {10}); };
    CHECK_NOTHROW(check({1, 4, 3, 1}));
    CHECK_NOTHROW(check({99, 1, 0, 1}));
    CHECK_THROWS_AS(check({1, 4, 3, 2}), Error);
    CHECK_THROWS_AS(check({0, 1, 2, 2}), Error);
    CHECK_THROWS_AS(check({0, Index{1} << 63U, 3, 1}), Error);
    CHECK_THROWS_AS(check_selection(Hyperslab(), {10}), Error);
    const std::vector<Run> runs{{95, 6}};
    CHECK_THROWS_AS(check_selection(Runs(runs), {10, 10}), Error);
    const std::vector<Index> point{3, 10};
    CHECK_THROWS_AS(check_selection(Points{point}, {10, 10}), Error);
}

}  // namespace h5zarr::testing
