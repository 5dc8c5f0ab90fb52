#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>

#include "base/text.hpp"
#include "codec/chains.hpp"
#include "codec/numbers.hpp"
#include "support/failure.hpp"

namespace h5zarr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

struct ForeignChunk {
    std::string id;
    std::string settings;
    bool is_only_encoding;
    std::string base64;
};

/// What numcodecs 0.17, and HDF5 2.2 for szip, make of the sixteen numbers in the first test.
std::vector<ForeignChunk> foreign_chunks() {
    return {
        {"gzip", R"("level":1)", false, "H4sIAA9rLmsE/2NmYGRgAWJWBk4GJgY2IM0MxBxAHjsQ6zACAEBvfTMgAAAA"},
        {"zlib", R"("level":1)", false, "eAFjZmBkYAFiVgZOBiYGNiDNDMQcQB47EOswAgAE7wB7"},
        {"zstd", R"("level":0,"checksum":true)", false, "KLUv/SQgAQEAAwABAAQAAQAFAAkAAgAGAAUAAwAFAAgACQAHAAkALAH2Yp51"},
        {"blosc", R"("cname":"lz4","clevel":5,"shuffle":1,"blocksize":0)", false,
         "AgEzAiAAAAAgAAAAMAAAAAMAAQAEAAEABQAJAAIABgAFAAMABQAIAAkABwAJACwB"},
        {"bz2", R"("level":1)", false, "QlpoMTFBWSZTWWPPugoAAAnQAH/gAAQgADEA000DU09NT00hueTXWkJDBtOgOfF3JFOFCQY8+6Cg"},
        {"lz4", R"("acceleration":1)", false, "IAAAAPARAwABAAQAAQAFAAkAAgAGAAUAAwAFAAgACQAHAAkALAE="},
        {"lzma", R"("format":1,"check":-1,"preset":null,"filters":null)", false,
         "/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj4AAfABtdAAF//DcRy4ZJ+0l8q7/yjJk0AafqlLhsWrAAAAAAt8gyirGYjNAAATcg1zXv"
         "ix+2830BAAAAAARZWg=="},
        {"lzma", R"("format":2,"check":-1,"preset":null,"filters":null)", false,
         "XQAAgAD//////////wABf/w3EcuGSftJfKu/8oyZNAGn6pS4bHALu///9LxAAA=="},
        {"lzma", R"("format":3,"check":-1,"preset":null,"filters":[{"id":3,"dist":2},{"id":33}])", false,
         "4AAfABtdAAGAIQMk1i/2/SNCimDxX4ak/LNmS7C73o0AAAA="},
        {"szip", R"("mask":32,"pixels-per-block":8)", true, "IAAAADAAOqRcUZv4AhGQwhkY"},
        {"crc32", R"()", true, "QG99MwMAAQAEAAEABQAJAAIABgAFAAMABQAIAAkABwAJACwB"},
        {"crc32", R"("location":"end")", true, "AwABAAQAAQAFAAkAAgAGAAUAAwAFAAgACQAHAAkALAFAb30z"},
        {"crc32c", R"()", true, "AwABAAQAAQAFAAkAAgAGAAUAAwAFAAgACQAHAAkALAGrTIZX"},
        {"adler32", R"()", true, "ewDvBAMAAQAEAAEABQAJAAIABgAFAAMABQAIAAkABwAJACwB"},
        {"fletcher32", R"()", true, "AwABAAQAAQAFAAkAAgAGAAUAAwAFAAgACQAHAAkALAEBeQNn"},
        {"jenkins_lookup3", R"("initval":7,"prefix":null)", true, "AwABAAQAAQAFAAkAAgAGAAUAAwAFAAgACQAHAAkALAFjEL+V"},
        {"shuffle", R"("elementsize":2)", true, "AwEEAQUJAgYFAwUICQcJLAAAAAAAAAAAAAAAAAAAAAE="},
        {"delta", R"("dtype":"<i2","astype":">i4")", true,
         "AAAAA/////4AAAAD/////QAAAAQAAAAE////+QAAAAT//////////gAAAAIAAAADAAAAAf////4AAAACAAABIw=="},
        {"astype", R"("encode_dtype":"<f2","decode_dtype":"<i2")", true,
         "AEIAPABEADwARYBIAEAARgBFAEIARQBIgEgAR4BIsFw="},
        {"fixedscaleoffset", R"("scale":4,"offset":1,"dtype":"<i2","astype":"<u2")", true,
         "CAAAAAwAAAAQACAABAAUABAACAAQABwAIAAYACAArAQ="},
    };
}

std::string after_bytes(const std::string& name, const std::string& settings = "") {
    return R"("bytes",)" + codec_text(name, settings);
}

constexpr std::array compressor_names{"gzip", "zlib", "zstd", "blosc", "bz2", "lz4", "lzma"};

}  // namespace

TEST_CASE("each codec reads what its reference implementation wrote") {
    const std::string elements = elements_of<std::int16_t>({3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 300});
    for (const ForeignChunk& chunk : foreign_chunks()) {
        CAPTURE(chunk.id, chunk.settings);
        const CodecChain chain = chain_of(after_bytes("numcodecs." + chunk.id, chunk.settings), "<i2", {16});
        const std::string stored = from_base64(chunk.base64);
        CHECK(decoded_by(chain, stored, 32) == elements);
        CHECK(decoded_by(chain, encoded_by(chain, elements), 32) == elements);
        CHECK(stored.size() <= chain.max_encoded_size());
        if (chunk.is_only_encoding) CHECK(encoded_by(chain, elements) == stored);
        for (const std::size_t size : {std::size_t{0}, std::size_t{3}, stored.size() / 2}) {
            CHECK(fault_of([&] { return decoded_by(chain, stored.substr(0, size), 32); }) == Fault::damaged);
        }
    }
}

TEST_CASE("noise fits the stated bound, and a chunk of another size is an error") {
    std::mt19937 random(1);
    std::string noise(20000, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    std::vector<std::string> chains{after_bytes("szip", R"("mask":"32","pixels-per-block":8.0)"), R"("bytes")",
                                    after_bytes("crc32c"), after_bytes("gzip") + R"(,"crc32c","zstd")"};
    for (const char* name : compressor_names) chains.push_back(after_bytes(name));
    for (const std::string& codecs : chains) {
        CAPTURE(codecs);
        const CodecChain chain = chain_of(codecs, "<u4", {500, 10});
        const std::string stored = encoded_by(chain, noise);
        CHECK(stored.size() <= chain.max_encoded_size());
        CHECK(decoded_by(chain, stored, noise.size()) == noise);
        for (const Index rows : {499U, 501U}) {
            CHECK(fault_of([&] { return decoded_by(chain_of(codecs, "<u4", {rows, 10}), stored, rows * 40); }) ==
                  Fault::damaged);
        }
    }
}

TEST_CASE("szip notices a cut, however its scanlines are padded") {
    for (const char* dtype : {"u1", ">i2", "<f4", "<f8"}) {
        for (const char* scanline : {"3", "16", "21"}) {
            CAPTURE(dtype, scanline);
            const CodecChain chain = chain_of(
                after_bytes("szip", concat(R"("mask":32,"pixels-per-block":8,"pixels-per-scanline":)", scanline)),
                dtype, {50});
            std::string elements(50 * parse_numpy_type(dtype).size, '\0');
            std::ranges::generate(elements,
                                  [random = std::mt19937(3)]() mutable { return static_cast<char>(random()); });
            std::string stored = encoded_by(chain, elements);
            REQUIRE(decoded_by(chain, stored, elements.size()) == elements);
            int misread = 0;
            for (; !stored.empty(); stored.pop_back()) {
                error_of([&] { return misread += decoded_by(chain, stored, elements.size()) == elements ? 0 : 1; });
            }
            CHECK(misread == 0);
        }
    }
}

TEST_CASE("a stream may be several streams") {
    for (const char* name : {"gzip", "zstd", "bz2", "lzma"}) {
        CAPTURE(name);
        const CodecChain half = chain_of(after_bytes(name), "u1", {3});
        CHECK(decoded_by(chain_of(after_bytes(name), "u1", {6}), encoded_by(half, "abc") + encoded_by(half, "def"),
                         6) == "abcdef");
    }
}

TEST_CASE("a zstd frame need not tell its size") {
    const std::string frame("\x28\xB5\x2F\xFD\x00\x00\x19\x00\x00xyz", 12);
    CHECK(decoded_by(chain_of(after_bytes("zstd"), "u1", {3}), frame, 3) == "xyz");
}

TEST_CASE("a checksum finds a flipped bit") {
    for (const char* name : {"crc32c", "crc32", "adler32", "fletcher32", "jenkins_lookup3"}) {
        const CodecChain chain = chain_of(after_bytes(name), "u1", {13});
        std::string stored = encoded_by(chain, "Hello, world!");
        stored[8] ^= 4;
        CHECK_THAT(message_of([&] { return decoded_by(chain, stored, 13); }),
                   ContainsSubstring(name) && ContainsSubstring("checksum"));
    }
}

TEST_CASE("blosc shuffles the type that a filter gives it") {
    const CodecChain chain =
        chain_of(codec_text("numcodecs.astype", R"("encode_dtype":"<i2")") + "," + after_bytes("blosc"), "<i8", {64});
    CHECK(encoded_by(chain, std::string(512, '\0'))[3] == 2);
}

TEST_CASE("values of variable length pass through every compressor, and a bomb is stopped") {
    const std::vector<std::string> values{"", std::string(600000, 'x'), std::string("a\0b", 3)};
    for (const char* name : compressor_names) {
        CAPTURE(name);
        const CodecChain chain = chain_of(R"("vlen-bytes",)" + codec_text(name), "|O", {3});
        CHECK(chain.decode_values(chain.encode_values(values).view()) == values);
        // Three empty values, and then zeros that are cut short: only a decoder that stops early sees the former.
        std::string bomb(std::size_t{1} << 20U, '\0');
        bomb[0] = 3;
        std::string stored = encoded_by(chain_of(after_bytes(name), "u1", {bomb.size()}), bomb);
        if (name != std::string("blosc") && name != std::string("lz4")) stored.pop_back();
        CHECK_THAT(message_of([&] { return chain.decode_values(bytes_of(stored)); }), ContainsSubstring("goes on"));
    }
}

TEST_CASE("damaged values of variable length are refused") {
    const CodecChain chain = chain_of(R"("vlen-utf8")", "|O", {2});
    CHECK_FALSE(chain.is_identity());
    using Words = std::vector<std::uint32_t>;
    CHECK(chain.decode_values(bytes_of(elements_of(Words{2, 0, 4, 0x64636261}))) ==
          std::vector<std::string>{"", "abcd"});
    for (const Words& words : {Words{}, {2}, {1, 0}, {0xFFFFFFFF, 0, 0}, {2, 0, 1}, {2, 0xFFFFFFFF, 0}, {2, 0, 0, 0}}) {
        CHECK(fault_of([&] { return chain.decode_values(bytes_of(elements_of(words))); }) == Fault::damaged);
    }
}

TEST_CASE("lossy filters round as their definitions say") {
    const auto kept = []<class T>(const std::string& codecs, const char* dtype, const std::vector<T>& values) {
        const CodecChain chain = chain_of(codecs + R"(,"bytes")", dtype, {values.size()});
        CHECK(chain.is_lossy());
        return decoded_by(chain, encoded_by(chain, elements_of(values)), values.size() * sizeof(T));
    };
    using Floats = std::vector<float>;
    using Shorts = std::vector<std::int16_t>;
    CHECK(kept(codec_text("bitround", R"("keepbits":2)"), "f4", Floats{1.125F, 1.375F, -1.3F, NAN}) ==
          elements_of(Floats{1, 1.5F, -1.25F, NAN}));
    CHECK(kept(codec_text("bitround", R"("keepbits":2)"), "i2", Shorts{3, 5, 7, -11, 32767}) ==
          elements_of(Shorts{3, 4, 8, -12, 24576}));
    CHECK(kept(codec_text("numcodecs.quantize", R"("digits":1)"), "f4", Floats{0.11F, 0.5F}) ==
          elements_of(Floats{0.125F, 0.5F}));
    CHECK(kept(codec_text("scale_offset", R"("offset":1,"scale":2)") + "," +
                   codec_text("cast_value", R"("data_type":"uint8","rounding":"towards-zero","out_of_range":"clamp",
                       "scalar_map":{"encode":[["NaN",7]],"decode":[[7,"NaN"]]})"),
               "f4", Floats{1.9F, -5, 1000, NAN}) == elements_of(Floats{1.5F, 1, 128.5F, NAN}));
    CHECK(kept(codec_text("cast_value", R"("data_type":"int8","out_of_range":"wrap")"), "i2", Shorts{128, -129}) ==
          elements_of(Shorts{-128, 127}));
    CHECK(kept(codec_text("cast_value", R"("data_type":"float16","rounding":"towards-positive")"), "i2",
               Shorts{2049, -2049}) == elements_of(Shorts{2050, -2048}));
}

TEST_CASE("a value that a filter cannot hold is refused, unless it is the fill value") {
    const std::string elements = elements_of<std::int16_t>({1, 1000});
    for (const std::string& filter :
         {codec_text("numcodecs.astype", R"("encode_dtype":"i1")"), codec_text("numcodecs.delta", R"("astype":"i1")"),
          codec_text("numcodecs.fixedscaleoffset", R"("offset":0,"scale":1,"astype":"u1")"),
          codec_text("scale_offset", R"("scale":100)"), codec_text("cast_value", R"("data_type":"int8")")}) {
        CAPTURE(filter);
        CHECK_THAT(message_of([&] { return encoded_by(chain_of(filter + R"(,"bytes")", "<i2", {2}), elements); }),
                   ContainsSubstring("1000"));
        CHECK_NOTHROW(encoded_by(chain_of(filter + R"(,"bytes")", "<i2", {2}, elements.substr(2)), elements));
    }
}

TEST_CASE("the two packbits fill a byte from opposite ends") {
    const auto packs = [](const CodecChain& chain, const std::string& elements, const std::string& packed) {
        return encoded_by(chain, elements) == packed && decoded_by(chain, packed, elements.size()) == elements;
    };
    const std::string flags("\1\1\0", 3);
    CHECK(packs(chain_of(R"("numcodecs.packbits","bytes")", "bool", {3}), flags, "\x05\xC0"));
    CHECK(packs(chain_of(R"("packbits")", "bool", {3}), flags, "\x03"));
    CHECK(packs(
        chain_of(codec_text("packbits", R"("first_bit":1,"last_bit":3,"padding_encoding":"last_byte")"), "i2", {2}),
        elements_of<std::int16_t>({-2, 4}), "\x17\x02"));
}

TEST_CASE("every half-precision number survives a double") {
    unsigned changed = 0;
    for (unsigned bits = 0; bits <= UINT16_MAX; ++bits) {
        const double value = half_to_double(static_cast<std::uint16_t>(bits));
        if (!std::isnan(value) && double_to_half(value) != bits) ++changed;
    }
    CHECK(changed == 0);
    CHECK(half_to_double(0x7BFF) == 65504);
    CHECK(double_to_half(65520) == 0x7C00);
}

}  // namespace h5zarr::testing
