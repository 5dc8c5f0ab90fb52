#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <set>

#include "select/copy.hpp"
#include "select/plan.hpp"
#include "select/random_selection.hpp"

namespace h5zarr::testing {
namespace {

Grid random_grid(Dice& dice, const Shape& shape) {
    if (dice.below(3) != 0) return regular_grid(dice.shape(shape.size(), 1, 6));
    Grid grid(shape.size());
    for (std::size_t d = 0; d < shape.size(); ++d) {
        for (Index covered = 0; covered < shape[d];) {
            const Shape series = dice.shape(2, 1, 3);
            grid[d].append(series[0], series[1]);
            covered += volume(series);
        }
    }
    return grid;
}

/// For each element of a chunk, its offset in the array.
std::vector<Index> offsets_in_chunk(const Grid& grid, const Shape& shape, IndexView index) {
    const Coordinates extents = extents_of(grid, index);
    std::vector<Index> offsets(volume(extents));
    for (Index element = 0; element < offsets.size(); ++element) {
        const Coordinates at = unravel(element, extents);
        for (std::size_t d = 0; d < shape.size(); ++d) {
            offsets[element] = offsets[element] * shape[d] + grid[d].cell(index[d]).start + at[d];
        }
    }
    return offsets;
}

std::byte* address_of(std::vector<Index>& values) { return reinterpret_cast<std::byte*>(values.data()); }

}  // namespace

TEST_CASE("a plan has one part for each touched chunk, and puts each element in its place") {
    Dice dice(4);
    for (int round = 0; round < 1500; ++round) {
        const bool is_deep = round % 50 == 0;
        Shape shape = is_deep ? Shape(max_rank, 1) : dice.shape(dice.below(4), 1, 11);
        Shape deep_chunks = shape;
        for (int i = 0; is_deep && i < 4; ++i) {
            const Index d = dice.below(max_rank);
            shape[d] = 5;
            deep_chunks[d] = 2;
        }
        const Grid grid = is_deep ? regular_grid(deep_chunks) : random_grid(dice, shape);
        const RandomSelection selection(dice, shape);
        const auto plan = make_plan(selection.view(), shape, grid, sizeof(Index));
        std::vector<Index> memory(selection.offsets.size(), ~Index{0});
        std::set<ChunkIndex> seen;
        Index selected = 0;
        for (std::size_t part = 0; part < plan->parts(); ++part) {
            std::vector<Index> chunk = offsets_in_chunk(grid, shape, plan->chunk(part));
            Index walked = 0;
            plan->walk(part, [&](const Lattice& lattice) {
                copy_from_chunk(lattice, address_of(chunk), address_of(memory), {sizeof(Index), sizeof(Index)});
                walked += lattice.size();
            });
            if (walked == 0 || walked != plan->selected(part)) FAIL("round " << round << " miscounts a part");
            seen.insert(plan->chunk(part).to_vector());
            selected += walked;
        }
        REQUIRE(memory == selection.offsets);
        REQUIRE((seen.size() == plan->parts() && selected == memory.size()));
    }
}

TEST_CASE("dimensions that are contiguous on both sides become one run") {
    const std::vector<Span> slab{{4, 1, 1, 4}, {0, 1, 5, 1}, {0, 3, 2, 3}};
    const auto plan = make_plan(Hyperslab(slab), {8, 5, 6}, regular_grid(Shape{4, 5, 6}), 2);
    REQUIRE(plan->parts() == 1);
    int lattices = 0;
    plan->walk(0, [&](const Lattice& lattice) {
        ++lattices;
        CHECK((lattice.is_run(2) && lattice.size() == 120));
    });
    CHECK(lattices == 1);
}

TEST_CASE("memory strides place a hyperslab's elements") {
    const std::vector<Span> slab{{0, 1, 1, 2}, {0, 2, 2, 1}};
    const Shape strides{sizeof(Index), 3 * sizeof(Index)};
    const auto plan = make_plan(Hyperslab(slab), {2, 3}, regular_grid(Shape{2, 3}), sizeof(Index), strides);
    std::vector<Index> memory{10, 11, 12, 13, 14};
    std::vector<Index> chunk(6);
    plan->walk(0, [&](const Lattice& lattice) {
        copy_to_chunk(lattice, address_of(chunk), address_of(memory), {sizeof(Index), sizeof(Index)});
    });
    CHECK(chunk == std::vector<Index>{10, 0, 13, 11, 0, 14});
}

TEST_CASE("rows of every width and spacing are copied, and nothing between them") {
    Dice dice(5);
    for (const std::size_t width : {1, 2, 3, 4, 8, 9, 16, 31, 32, 33, 100, 512, 513}) {
        for (std::size_t spacing = 0; spacing < 12; ++spacing) {
            const std::size_t count = dice.between(16, width <= 8 ? 90 : 20);
            const std::size_t from_step = spacing / 2 * width;
            const std::size_t to_step = width + spacing % 2 * 3;
            std::vector<std::byte> from((count - 1) * from_step + width);
            for (std::byte& value : from) value = static_cast<std::byte>(dice.between(1, 255));
            std::vector<std::byte> to(count * to_step);
            std::vector<std::byte> expected = to;
            for (std::size_t i = 0; i < count; ++i) std::memcpy(&expected[i * to_step], &from[i * from_step], width);
            copy_row({to.data(), to_step, from.data(), from_step, count}, width);
            REQUIRE(to == expected);
        }
    }
}

}  // namespace h5zarr::testing
