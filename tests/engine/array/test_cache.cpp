// What the cache keeps, for programs that come back to their chunks and for those that do not.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "array/cache.hpp"
#include "array/rig.hpp"

namespace h5zarr::testing {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;
constexpr Index row_length = mebibyte / 4;

std::size_t bytes_in_cache() {
    const MutexLock lock(cache_mutex());
    return Cache::instance().used_bytes();
}

/// Stores the same chunk in each of an array's rows.
void fill_rows(const Rig& rig) {
    Array array = rig.open_apart();
    write(array, box({0, 0}, {1, 1}), {1});
    const Buffer chunk = array.read_encoded({0, 0}).value();
    for (Index row = 1; row < array.metadata().shape[0]; ++row) array.write_encoded({row, 0}, chunk.view());
    array.flush();
}

/// Reads one element of each row, in an order that is no scan. The number of rows is no multiple of 7.
void sample_rows(Array& array) {
    const Index rows = array.metadata().shape[0];
    for (Index i = 0; i < rows; ++i) REQUIRE(read(array, box({i * 7 % rows, 0}, {1, 1})) == Values{1});
}

}  // namespace

TEST_CASE("random reads that never hit do not fill the cache") {
    const Rig rig({.shape = {100, row_length}, .chunk = {1, row_length}, .remote = GENERATE(false, true)});
    fill_rows(rig);
    Array array = rig.open();
    for (int epoch = 0; epoch < 2; ++epoch) sample_rows(array);
    CHECK(bytes_in_cache() <= 16 * mebibyte);
}

TEST_CASE("random reads that would hit do fill the cache") {
    const Rig rig({.shape = {40, row_length}, .chunk = {1, row_length}, .remote = GENERATE(false, true)});
    fill_rows(rig);
    Array array = rig.open();
    for (int epoch = 0; epoch < 3; ++epoch) sample_rows(array);
    rig.store->reset();
    sample_rows(array);
    CHECK(rig.store->count(StoreCall::get) == 0);
}

TEST_CASE("the chunks of one read, and as many as a program asks for, are kept at once") {
    const Rig rig({.shape = {40, row_length}, .chunk = {1, row_length}});
    fill_rows(rig);
    Array array = rig.open();
    if (GENERATE(false, true)) {
        read(array, box({0, 0}, {40, 1}));
    } else {
        array.limit_cache(40 * mebibyte);
    }
    for (int epoch = 0; epoch < 2; ++epoch) sample_rows(array);
    CHECK(rig.store->count(StoreCall::get) == 40);
    array.limit_cache(2 * mebibyte);
    CHECK(bytes_in_cache() < 3 * mebibyte);
}

TEST_CASE("rows of raw chunks are read from files that stay open, and are never cached") {
    const Rig rig(
        {.shape = {16, 4096}, .chunk = {8, 4096}, .shard = GENERATE(Shape{}, Shape{16, 4096}), .compressed = false});
    populate(rig);
    Array array = rig.open();
    for (Index i = 0; i < 200; ++i) REQUIRE(read(array, box({i * 7 % 16, 0}, {1, 4096}))[0] == 100 + i * 7 % 16 * 4096);
    CHECK(rig.store->count(StoreCall::get) <= 2);
    CHECK(bytes_in_cache() < 4096);
}

TEST_CASE("chunks that are larger than the cache are stored once") {
    const Rig rig({.shape = {20, 300}, .chunk = {10, 100}, .text = GENERATE(false, true), .cache = 3000});
    Array array = rig.open();
    for (Index row = 0; row < 19; ++row) write(array, box({row, 0}, {1, 300}), counting(300, 100 + row * 300));
    CHECK(read(array, box({18, 0}, {1, 300})) == counting(300, 100 + 18 * 300));
    store_waiting_chunks();
    CHECK(rig.store->count(StoreCall::put) + rig.store->count(StoreCall::update) == 6);
    CHECK(reshaped(stored_values(rig), {20, 300}, {19, 300}) == counting(19 * 300));
    CHECK(bytes_in_cache() == 0);
}

TEST_CASE("a shard that is larger than the cache is merged ever more rarely as it fills") {
    const Rig rig({.shape = {512, 1000},
                   .chunk = {1, 1000},
                   .shard = {512, 1000},
                   .remote = GENERATE(false, true),
                   .cache = 40'000});
    Array array = rig.open();
    for (Index row = 0; row < 512; ++row) write(array, box({row, 0}, {1, 1000}), counting(1000, 100 + row * 1000));
    array.flush();
    CHECK(rig.store->count(StoreCall::update) < 16);  // one for each cacheful would be over 60
    CHECK(stored_values(rig) == counting(512'000));
}

TEST_CASE("encoded chunks are gathered into their shard, which is stored once") {
    const Rig rig({.shape = {8}, .chunk = {2}, .shard = {8}, .remote = GENERATE(false, true)});
    populate(rig);
    const Buffer chunk = rig.open_apart().read_encoded({3}).value();
    Array array = rig.open();
    for (Index index = 0; index < 4; ++index) array.write_encoded({index}, chunk.view());
    array.flush();
    CHECK(rig.store->count(StoreCall::put) + rig.store->count(StoreCall::update) == 1);
    CHECK(stored_values(rig) == Values{106, 107, 106, 107, 106, 107, 106, 107});
}

}  // namespace h5zarr::testing
