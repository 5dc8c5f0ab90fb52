#include "base/options.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Matchers::ContainsSubstring;
using h5zarr::parse_options;

TEST_CASE("every option is read") {
    const auto options = parse_options(
        " create=all format=2\tthreads=4 cache=1.5GiB compress=zstd:3 shard=64MiB consolidate=on sync=on\n"
        "requests=8 timeout=2min retries=0 forbidden=missing log=debug ");
    CHECK(options.create_all);
    CHECK(options.format == 2);
    CHECK(options.threads == 4);
    CHECK(options.cache_bytes == 1536U << 20);
    CHECK(options.compress == "zstd:3");
    CHECK(options.shard_bytes == 64U << 20);
    CHECK(options.consolidate);
    CHECK(options.sync == h5zarr::Sync::on);
    CHECK(options.requests == 8);
    CHECK(options.timeout == std::chrono::minutes(2));
    CHECK(options.retries == 0);
    CHECK(options.forbidden_is_missing);
    CHECK(options.log == h5zarr::LogLevel::debug);
}

TEST_CASE("no text gives the defaults, and a later key wins") {
    CHECK(parse_options("").format == 3);
    CHECK(parse_options("shard=1MiB shard=off").shard_bytes == 0);
}

TEST_CASE("sizes and times take units") {
    CHECK(parse_options("cache=0").cache_bytes == 0);
    CHECK(parse_options("cache=2kB").cache_bytes == 2000);
    CHECK(parse_options("cache=2k").cache_bytes == 2048);
    CHECK(parse_options("timeout=250ms").timeout.count() == 250);
    CHECK(parse_options("timeout=1.5").timeout.count() == 1500);
}

TEST_CASE("an unknown option lists the known ones") {
    CHECK_THROWS_WITH(parse_options("thread=2"), ContainsSubstring("'thread'") && ContainsSubstring("format, threads"));
}

TEST_CASE("a bad value is refused with what the option takes") {
    for (const char* text : {"format=4", "format", "format=", "threads=0", "threads=-1", "threads=2x", "cache=-1",
                             "cache=nan", "cache=inf", "cache=9999TiB", "cache=1parsec", "cache=MiB", "timeout=0",
                             "compress=rar", "compress=gzip:10", "compress=zstd:", "sync=maybe", "requests=0"}) {
        CAPTURE(text);
        CHECK_THROWS_WITH(parse_options(text), ContainsSubstring("it takes"));
    }
}
