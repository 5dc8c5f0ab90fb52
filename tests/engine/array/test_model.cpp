#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "array/rig.hpp"
#include "select/random_selection.hpp"

namespace h5zarr::testing {
namespace {

Setup random_setup(Dice& dice) {
    const std::size_t rank = dice.below(10) == 0 ? 0 : dice.between(1, 3);
    Setup setup{dice.shape(rank, 1, 9), dice.shape(rank, 2, 5)};
    if (dice.below(2) == 0) {
        for (const Index length : setup.chunk) setup.shard.push_back(length * dice.between(1, 3));
    }
    setup.compressed = dice.below(2) == 0;
    setup.text = dice.below(4) == 0;
    setup.remote = dice.below(2) == 0;
    setup.index_at_start = dice.below(2) == 0;
    setup.cache = std::array<std::uint64_t, 4>{0, 1500, 6000, 1U << 20U}[dice.below(4)];
    setup.threads = static_cast<unsigned>(dice.between(1, 4));
    return setup;
}

void transfer_at_random(Dice& dice, Array& array, Values& model, bool writes) {
    if (model.empty()) return;
    const RandomSelection selection(dice, array.metadata().shape);
    Values values = counting(selection.offsets.size(), static_cast<std::uint32_t>(dice.below(1'000'000)));
    for (std::size_t i = 0; i < values.size(); ++i) {
        std::uint32_t& element = model[selection.offsets[i]];
        (writes ? element : values[i]) = writes ? values[i] : element;
    }
    if (writes) return write(array, selection.view(), values);
    if (read(array, selection.view()) != values) FAIL("a read differs from the model");
}

}  // namespace

TEST_CASE("random writes, reads, resizes and reopenings agree with a model", "[threads]") {
    for (unsigned seed = 0; seed < 80; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const Setup setup = random_setup(dice);
        const Rig rig(setup);
        Values model(volume(setup.shape), fill_value);
        for (int opening = 0; opening < 2; ++opening) {
            Array array = rig.open();
            for (int step = 0; step < 20; ++step) {
                const Index action = dice.below(16);
                if (action < 13) transfer_at_random(dice, array, model, action < 6);
                if (action == 13) array.start_flush();
                if (action < 14) continue;
                const Shape shape = dice.shape(setup.shape.size(), dice.below(8) == 0 ? 0 : 1, 9);
                model = reshaped(model, array.metadata().shape, shape);
                array.resize(shape);
            }
            REQUIRE(read_all(array) == model);
            array.flush();
            REQUIRE(stored_values(rig) == model);
        }
    }
}

TEST_CASE("large chunks, which are split among threads or read in place, agree with a model", "[threads]") {
    const Shape shard = GENERATE(Shape{}, Shape{12, 50, 2200});
    const bool compressed = GENERATE(false, true);
    const Rig rig(
        {.shape = {13, 50, 1100}, .chunk = {12, 50, 1100}, .shard = shard, .compressed = compressed, .cache = 0});
    Values model = populate(rig);
    Array array = rig.open();
    CHECK((read_all(array) == model));
    Dice dice(1);
    for (int step = 0; step < 12;) {
        if (Dice(dice).below(4) == 2) {
            dice.below(4);  // long runs would only make the model slow
        } else {
            transfer_at_random(dice, array, model, ++step % 6 == 0);
        }
    }
}

TEST_CASE("steps along the last dimension, between writes and resizes, agree with a model", "[threads]") {
    for (unsigned seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        Shape shape{dice.between(16, 20), dice.between(68, 75), dice.between(8, 45)};
        Setup setup{shape, {dice.between(5, 16), dice.between(30, 75), dice.between(1, 40)}};
        setup.compressed = dice.below(2) == 0;
        setup.remote = dice.below(2) == 0;
        setup.cache = std::array<std::uint64_t, 3>{60'000, 200'000, 8U << 20U}[dice.below(3)];
        const Rig rig(setup);
        Values model = populate(rig);
        Array array = rig.open();
        const Index step = dice.between(1, 3);
        const Span rows = dice.below(2) == 0 ? Span{1, 1, 1, 15} : Span{0, 4, 4, 2};
        for (Index x = dice.below(3); x < shape[2]; x += step) {
            const std::vector<Span> plane{rows, {0, 1, 1, shape[1]}, {x, 1, 1, 1}};
            Values expected;
            for_each_run(Hyperslab(plane), shape, [&](Run run) { expected.push_back(model[run.offset]); });
            REQUIRE((read(array, plane) == expected));
            const Index action = dice.below(16);
            if (action == 0 && x + step < shape[2]) {
                write(array, box({1, 0, x + step}, {1, 1, 1}), {1});
                model[shape[1] * shape[2] + x + step] = 1;
            } else if (action == 1) {
                const Shape cut{shape[0], shape[1], x + 1};
                array.resize(cut);
                array.resize(shape);
                model = reshaped(reshaped(model, shape, cut), cut, shape);
            }
        }
    }
}

TEST_CASE("a rectilinear grid is read, and writing to it is refused by name") {
    const Setup setup{.shape = {5}, .chunk = {3}, .compressed = false};
    const Rig rig(setup);
    ArrayMetadata metadata = setup.metadata();
    metadata.edges = {{{1, 1}, {3, 2}}};
    const Values first{10};
    const Values second{11, 12, 13};
    rig.store->put("a/c/0", std::as_bytes(std::span(first)));
    rig.store->put("a/c/1", std::as_bytes(std::span(second)));
    Array array(rig.hierarchy, "a", metadata, {.source = ArrayOrigin::Source::implied});
    CHECK(read_all(array) == Values{10, 11, 12, 13, fill_value});
    CHECK_THROWS_WITH(write(array, box({0}, {1}), {1}), Catch::Matchers::ContainsSubstring("rectilinear"));
}

TEST_CASE("after a flush, a lossy array reads as it is stored") {
    const Setup setup{.shape = {2}, .chunk = {4}};
    ArrayMetadata metadata = setup.metadata();
    metadata.type.kind = Kind::real;
    metadata.codecs.insert(metadata.codecs.begin(), {"numcodecs.bitround", {{"keepbits", 7}}});
    const Rig rig(setup, metadata);
    Array array = rig.open();
    read(array, box({0}, {1}));
    write(array, all_of(array), {0x3f800001, 0x40000001});
    array.flush();
    CHECK(read(array, box({0}, {1})) == Values{0x3f800000});
}

TEST_CASE("encoded chunks are listed, read and written") {
    const Rig rig({.shape = {4, 6}, .chunk = {2, 2}, .shard = GENERATE(Shape{}, Shape{4, 4})});
    if (GENERATE(false, true)) {
        rig.store->hook = [](StoreCall call, const std::string&) {
            if (call == StoreCall::list) fail(Fault::cannot_list, "no listing");
        };
    }
    Array array = rig.open();
    write(array, box({2, 4}, {2, 2}), {1, 2, 3, 4});
    CHECK(read(array, box({0, 2}, {1, 1})) == Values{fill_value});
    const std::optional<Buffer> encoded = array.read_encoded({1, 2});
    REQUIRE(encoded);
    array.write_encoded({0, 1}, encoded->view());
    CHECK(read(array, box({0, 2}, {2, 2})) == Values{1, 2, 3, 4});
    CHECK_THROWS_AS(array.write_encoded({0, 0}, bytes_of("no chunk")), Error);
    CHECK_THROWS_AS(array.write_encoded({2, 0}, encoded->view()), Error);
    CHECK_FALSE(array.read_encoded({0, 0}));
    CHECK_FALSE(array.stored_size({0, 0}));
    CHECK(array.stored_size({0, 1}) == encoded->size());
    const std::vector<StoredChunk> chunks = array.stored_chunks();
    REQUIRE(chunks.size() == 2);
    CHECK((chunks[0].index == ChunkIndex{0, 1} && chunks[1].index == ChunkIndex{1, 2}));
    CHECK(chunks[1].size == encoded->size());
}

}  // namespace h5zarr::testing
