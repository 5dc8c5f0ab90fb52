#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>
#include <random>

#include "codec/chains.hpp"
#include "codec/shard_index.hpp"
#include "support/failure.hpp"

namespace h5zarr::testing {
namespace {

std::string shards_of(const std::string& chunk_shape, const std::string& codecs, const std::string& more = "") {
    return codec_text("sharding_indexed", R"("chunk_shape":)" + chunk_shape + R"(,"codecs":[)" + codecs + "]" + more);
}

}  // namespace

TEST_CASE("a chain says what is wrong with it") {
    std::string nested = R"("bytes")";
    for (int depth = 0; depth < 9; ++depth) nested = shards_of("[4]", nested);
    const std::vector<std::pair<std::string, std::string>> cases{
        {R"("bytes","numcodecs.pcodec")", "'numcodecs.pcodec' is not supported"},
        {R"("gzip","bytes")", "stands before"},
        {R"("bytes","bytes")", "stands after"},
        {"", "no codec"},
        {R"("vlen-utf8")", "variable length"},
        {codec_text("bytes", R"("endian":"middle")"), "middle"},
        {codec_text("transpose", R"("order":[1])") + R"(,"bytes")", "order"},
        {codec_text("reshape", R"("shape":[3,-1])") + R"(,"bytes")", "shape"},
        {R"("bytes",)" + codec_text("blosc", R"("cname":"brotli")"), "brotli"},
        {shards_of("[3]", R"("bytes")"), "do not divide"},
        {shards_of("[2]", R"("bytes")", R"(,"index_codecs":["bytes","gzip"])"), "fixed size"},
        {nested, "nested"},
    };
    for (const auto& item : cases) {
        CHECK_THAT(message_of([&] { return chain_of(item.first, "<i4", {4}); }),
                   Catch::Matchers::ContainsSubstring(item.second));
    }
    CHECK(chain_of(R"("bytes",{"name":"remark","must_understand":false})", "<i4", {4}).is_identity());
}

TEST_CASE("a chunk past the limit is refused before it is held") {
    CHECK(chain_of(R"("bytes")", "<i4", {Index{1} << 30U}).is_identity());
    for (const Shape& shape : {Shape{(Index{1} << 30U) + 1}, {Index{1} << 62U}, {Index{1} << 40U, Index{1} << 40U}}) {
        CHECK(fault_of([&] { return chain_of(R"("bytes")", "<i4", shape); }) == Fault::unsupported);
    }
}

TEST_CASE("bytes swaps only what is not in its order already") {
    const std::string big = codec_text("bytes", R"("endian":"big")");
    CHECK(chain_of(big, ">i2", {2}).is_identity());
    CHECK(encoded_by(chain_of(big, "<c8", {1}), "abcdefgh") == "dcbahgfe");
    CHECK(decoded_by(chain_of(big, "<i2", {2}), "abcd", 4) == "badc");
}

TEST_CASE("transposition agrees with a model that moves one element at a time") {
    std::mt19937 random(2);
    for (int trial = 0; trial < 200; ++trial) {
        Shape shape(random() % 5);
        for (Index& length : shape) length = 1 + random() % (shape.size() < 3 ? 40 : 5);
        Shape order(shape.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::shuffle(order, random);
        const std::size_t width = 1 + random() % 9;
        std::string elements(volume(shape) * width, '\0');
        for (char& byte : elements) byte = static_cast<char>(random());

        std::string expected;
        for (Index i = 0; i < volume(shape); ++i) {
            Index source = 0;
            Index rest = i;
            for (std::size_t d = order.size(); d-- > 0; rest /= shape[order[d]]) {
                source += rest % shape[order[d]] * volume(std::span(shape).subspan(order[d] + 1));
            }
            expected += elements.substr(source * width, width);
        }
        const CodecChain chain({{"transpose", {{"order", order}}}, {"bytes"}}, {{Kind::raw, width}, shape, ""});
        REQUIRE(encoded_by(chain, elements) == expected);
        REQUIRE(decoded_by(chain, expected, expected.size()) == elements);
    }
}

TEST_CASE("shards nest, transpose and compress, for either kind of type") {
    const auto nested = [](const std::string& serializer) {
        return codec_text("transpose", R"("order":[1,0])") + "," +
               shards_of("[3,2]", shards_of("[1,2]", serializer + R"(,"gzip")", R"(,"index_location":"start")")) +
               R"(,"zstd")";
    };
    const std::string elements = "abcdefghijklmnopqrstuvwx";
    const CodecChain fixed = chain_of(nested(R"("bytes")"), "u1", {4, 6});
    CHECK(decoded_by(fixed, encoded_by(fixed, elements), 24) == elements);
    std::vector<std::string> values;
    for (std::size_t i = 0; i < elements.size(); ++i) values.push_back(elements.substr(i));
    const CodecChain variable = chain_of(nested(R"("vlen-utf8")"), "|O", {4, 6});
    CHECK(variable.decode_values(variable.encode_values(values).view()) == values);
}

TEST_CASE("a shard's absent chunks read as the fill value") {
    for (const bool at_start : {false, true}) {
        const Sharding sharding{{2, 1}, {{"bytes"}}, default_index_codecs(), at_start};
        REQUIRE(outer_sharding({sharding_codec(sharding)}).value().index_at_start == at_start);
        const ShardIndexCodec index(sharding, {2, 3});
        const Buffer shard =
            index.assemble(std::vector<std::optional<ByteView>>{bytes_of("ab"), std::nullopt, bytes_of("cd")}).joined();
        CHECK(index.encoded_size() == 3 * 16 + 4);
        CHECK(index.slots_of(shard.view())[2].offset == (at_start ? 54 : 2));
        CHECK(decoded_by(CodecChain({sharding_codec(sharding)}, {{}, {2, 3}, "-"}), text_of(shard.view()), 6) ==
              "a-cb-d");
        CHECK(fault_of([&] { return index.slots_of(shard.view().first(shard.size() - 1)); }) == Fault::damaged);
        CHECK(fault_of([&] { return index.slots_of(shard.view().first(10)); }) == Fault::damaged);
    }
}

TEST_CASE("a slot outside the shard's data is refused") {
    const ShardIndexCodec index({{1}, {{"bytes"}}, {{"bytes"}}}, {1});
    using Words = std::vector<std::uint64_t>;
    CHECK(index.decode(bytes_of(elements_of(Words{4, 80})), 100)[0].length == 80);
    for (const Words& slot : {Words{4, 81}, {101, 0}, {ShardSlot::absent, 2}, {2, ShardSlot::absent}}) {
        CHECK(fault_of([&] { return index.decode(bytes_of(elements_of(slot)), 100); }) == Fault::damaged);
    }
    CHECK(fault_of([] { return ShardIndexCodec({{1}, {}, default_index_codecs()}, {Index{1} << 30U}); }) ==
          Fault::unsupported);
}

}  // namespace h5zarr::testing
