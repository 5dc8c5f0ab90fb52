// What each kind of call costs in requests and bytes.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "array/cache.hpp"
#include "array/rig.hpp"

namespace h5zarr::testing {
namespace {

std::size_t cached_bytes() {
    const MutexLock lock(cache_mutex());
    return Cache::instance().used_bytes();
}

}  // namespace

TEST_CASE("chunks that a stride skips are not fetched, and a repeated read fetches nothing") {
    const Rig rig({.shape = {100}, .chunk = {5}, .remote = GENERATE(false, true)});
    populate(rig);
    Array array = rig.open();
    const std::vector<Span> slab{{1, 40, 3, 1}};
    for (int round = 0; round < 2; ++round) CHECK(read(array, slab) == Values{101, 141, 181});
    CHECK(rig.store->count(StoreCall::get) == 3);
    array.drop_cached();
    read(array, slab);
    CHECK(rig.store->count(StoreCall::get) == 6);
}

TEST_CASE("reading whole chunks once leaves the cache empty") {
    const Rig rig({.shape = {30, 30}, .chunk = {8, 8}});
    const Values values = populate(rig);
    Array array = rig.open();
    CHECK(read_all(array) == values);
    CHECK(cached_bytes() == 0);
}

TEST_CASE("a scan over more than the cache holds still hits") {
    const Rig rig({.shape = {10, 1000}, .chunk = {10, 100}, .cache = 22'000, .threads = 1});
    populate(rig);
    Array array = rig.open();
    for (Index row = 0; row < 3; ++row) read(array, box({row, 0}, {1, 1000}));
    CHECK(rig.store->count(StoreCall::get) == 10 + 5 + 5);
}

TEST_CASE("of a raw chunk only the needed bytes are read, until caching it is cheaper") {
    const Rig rig({.shape = {64, 2048}, .chunk = {64, 2048}, .compressed = false});
    populate(rig);
    Array array = rig.open();
    const std::vector<Span> slab{{0, 32, 2, 1}, {5, 1, 1, 2}};
    CHECK(read(array, slab) == Values{105, 106, 105 + 32 * 2048, 106 + 32 * 2048});
    CHECK(rig.store->bytes_read() == 16);
    for (int round = 0; round < 100; ++round) read(array, slab);
    CHECK(rig.store->count(StoreCall::get) < 20);
}

TEST_CASE("a small read of a shard fetches its index, and near chunks in one range") {
    const Rig rig({.shape = {64, 2048}, .chunk = {1, 2048}, .shard = {64, 2048}, .compressed = false, .remote = true});
    populate(rig);
    Array array = rig.open();
    const std::vector<Span> slab{{0, 40, 2, 3}, {0, 1, 1, 1}};
    CHECK(read(array, slab).back() == 100 + 42 * 2048);
    CHECK(rig.store->count(StoreCall::get) == 3);
    CHECK(rig.store->bytes_read() == 64 * 16 + 4 + 6 * 8192);
    read(array, box({20, 0}, {1, 1}));
    CHECK(rig.store->count(StoreCall::get) == 4);
}

TEST_CASE("a moved array finds its shards, though it had cached their indexes") {
    const Rig rig(
        {.shape = {4096}, .chunk = {1}, .shard = {4096}, .compressed = false, .remote = GENERATE(false, true)});
    populate(rig);
    Array array = rig.open();
    CHECK(read(array, box({0}, {1})) == Values{100});
    rig.store->rename("a", "b");
    array.set_path("b");
    CHECK(read(array, box({9}, {1})) == Values{109});
}

TEST_CASE("whole keys are put, and others are merged once for each flush") {
    const bool sharded = GENERATE(false, true);
    const Rig rig({.shape = {10, 4},
                   .chunk = {sharded ? 2U : 4U, 4},
                   .shard = sharded ? Shape{4, 4} : Shape{},
                   .remote = GENERATE(false, true)});
    Array array = rig.open();
    for (Index row = 0; row < 10; ++row) write(array, box({row, 0}, {1, 4}), counting(4, 100 + row * 4));
    CHECK(read(array, box({8, 0}, {2, 4})) == counting(8, 132));
    array.flush();
    CHECK(rig.store->count(StoreCall::put) == 2);
    CHECK(rig.store->count(StoreCall::update) == 1);
    // A remote array's document is read before its keys are stored, and after.
    CHECK(rig.store->count(StoreCall::get) <= (rig.store->is_remote() ? 4 : 0));
    CHECK(stored_values(rig) == counting(40));
}

TEST_CASE("a chunk that is written whole over and over is not stored each time") {
    const Rig rig({.shape = {4}, .chunk = {4}});
    Array array = rig.open();
    for (std::uint32_t round = 0; round < 50; ++round) write(array, all_of(array), counting(4, round));
    array.flush();
    CHECK(rig.store->count(StoreCall::put) == 2);
    CHECK(stored_values(rig) == counting(4, 49));
}

TEST_CASE("a shard's untouched chunks keep their bytes") {
    const Setup setup{.shape = {8}, .chunk = {4}, .shard = {8}};
    const Rig rig(setup);
    const ShardIndexCodec codec(*outer_sharding(setup.metadata().codecs), setup.shard);
    const std::array<std::optional<ByteView>, 2> slots{bytes_of("not even zstd"), std::nullopt};
    rig.store->put("a/c/0", codec.assemble(slots));
    Array array = rig.open();
    write(array, box({5}, {1}), {1});
    CHECK(text_of(array.read_encoded({0})->view()) == "not even zstd");
    CHECK(read(array, box({4}, {2})) == Values{fill_value, 1});
}

TEST_CASE("appending a row costs no call on the store") {
    const Rig rig({.shape = {0, 4}, .chunk = {100, 4}});
    Array array = rig.open();
    for (Index row = 0; row < 50; ++row) {
        array.resize({row + 1, 4});
        write(array, box({row, 0}, {1, 4}), counting(4, 100 + row * 4));
    }
    CHECK(rig.store->count(StoreCall::get) == 0);
    CHECK(rig.store->bytes_written() == 0);
    array.flush();
    CHECK(stored_values(rig) == counting(200));
}

TEST_CASE("the cache bounds what all arrays hold", "[threads]") {
    const Setup setup{.shape = {40, 100}, .chunk = {4, 100}, .text = GENERATE(false, true), .cache = 20'000};
    const Rig first(setup);
    const Rig second(setup);
    populate(second);
    {
        Array written = first.open();
        Array other = second.open();
        for (Index row = 0; row < 40; row += 2) {
            write(written, box({row, 0}, {1, 100}), counting(100));
            CHECK(cached_bytes() <= setup.cache);
            read(other, box({row * 7 % 40, 0}, {1, 100}));
            CHECK(cached_bytes() <= setup.cache);
        }
    }
    CHECK(cached_bytes() == 0);
}

TEST_CASE("a scan is read ahead, and fetches each chunk once", "[threads]") {
    const Rig rig({.shape = {200, 6}, .chunk = {4, 3}, .remote = GENERATE(false, true)});
    populate(rig);
    Array array = rig.open();
    for (Index row = 0; row < 200; ++row) {
        REQUIRE(read(array, box({row, 0}, {1, 6})) == counting(6, 100 + row * 6));
        for (int wait = 0; row == 4 && wait < 10'000 && rig.store->count(StoreCall::get) < 6; ++wait) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        if (row == 4) CHECK(rig.store->count(StoreCall::get) == 6);
    }
    CHECK(rig.store->count(StoreCall::get) == 100);
}

TEST_CASE("steps along the last dimension are gathered within the cache, several to a fetch") {
    const Setup setup{.shape = {1000, 64}, .chunk = {1000, 64}, .cache = 160'000, .threads = 1};
    const Rig rig(setup);
    populate(rig);
    {
        Array array = rig.open();
        for (Index x = 0; x < 64; ++x) {
            REQUIRE(read(array, box({0, x}, {1000, 1})).back() == 100 + 999 * 64 + x);
            REQUIRE(cached_bytes() <= setup.cache);
        }
    }
    CHECK(rig.store->count(StoreCall::get) == 2 + 64 / 8);  // a quarter of the cache holds eight of them
    CHECK(cached_bytes() == 0);
}

TEST_CASE("a huge array costs only what is touched") {
    const Rig rig({.shape = {1'000'000, 1'000'000, 1000}, .chunk = {4, 4, 4}});
    Array array = rig.open();
    const std::vector<Span> corners{{0, 999'999, 2, 1}, {999'999, 1, 1, 1}, {999, 1, 1, 1}};
    write(array, corners, {1, 2});
    array.resize({2, 1'000'000, 1000});
    array.resize({1'000'000, 1'000'000, 1000});
    CHECK(read(array, corners) == Values{1, fill_value});
    CHECK(rig.store->count(StoreCall::update) <= 4);
    CHECK(array.stored_chunks().size() == 1);
}

}  // namespace h5zarr::testing
