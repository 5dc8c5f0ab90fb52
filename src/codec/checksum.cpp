// Checksums of 32 bits, stored little-endian before or after the bytes.
#include <crc32c/crc32c.h>
#include <libdeflate.h>

#include <functional>

#include "codec/byte_order.hpp"
#include "codec/codec.hpp"

namespace h5zarr {
namespace {

class ChecksumCodec : public Codec {
public:
    static constexpr std::size_t width = sizeof(std::uint32_t);

    ChecksumCodec(Stage& stage, bool at_start, std::function<std::uint32_t(ByteView)> sum)
        : at_start_(at_start), sum_(std::move(sum)) {
        stage.size += width;
        stage.packed_values.reset();
    }

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        Buffer encoded(decoded.size() + width);
        std::ranges::copy(decoded, encoded.data() + (at_start_ ? width : 0));
        store_scalar(encoded.data() + (at_start_ ? 0 : decoded.size()), sum_(decoded));
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& /*out*/) const override {
        if (encoded.size() < width) fail(Fault::damaged, "the data is cut short");
        const ByteView payload = encoded.subspan(at_start_ ? width : 0, encoded.size() - width);
        if (load_scalar<std::uint32_t>(encoded.data() + (at_start_ ? 0 : payload.size())) != sum_(payload)) {
            fail(Fault::damaged, "the checksum does not match the data");
        }
        return payload;
    }

private:
    bool at_start_;
    std::function<std::uint32_t(ByteView)> sum_;
};

/// HDF5's variant: big-endian words, and sums modulo 65535 in which only a sum of zeros is 0.
std::uint32_t fletcher32(ByteView bytes) {
    constexpr std::size_t batch = std::size_t{1} << 20U;  // too few words to overflow a sum
    const auto reduce = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    while (!bytes.empty()) {
        const std::size_t size = std::min(bytes.size(), batch);
        for (std::size_t at = 0; at < size; at += 2) {
            const unsigned second = at + 1 < size ? std::to_integer<unsigned>(bytes[at + 1]) : 0;
            low += std::to_integer<unsigned>(bytes[at]) << 8U | second;
            high += low;
        }
        low = reduce(low);
        high = reduce(high);
        bytes = bytes.subspan(size);
    }
    return static_cast<std::uint32_t>(high << 16U | low);
}

/// Bob Jenkins's lookup3 hash. Each round of its two mixes works on the three words in turn.
std::uint32_t lookup3(ByteView bytes, std::uint32_t seed) {
    constexpr std::size_t block_size = 12;
    std::array<std::uint32_t, 3> state{};
    state.fill(0xDEADBEEFU + static_cast<std::uint32_t>(bytes.size()) + seed);
    while (!bytes.empty()) {
        std::array<std::byte, block_size> block{};
        const std::size_t size = std::min(bytes.size(), block_size);
        std::ranges::copy(bytes.first(size), block.begin());
        bytes = bytes.subspan(size);
        for (std::size_t i = 0; i < 3; ++i) state[i] += load_scalar<std::uint32_t>(&block[4 * i]);
        std::size_t turn = 0;
        if (bytes.empty()) {
            for (const int bits : {14, 11, 25, 16, 4, 14, 24}) {
                const std::uint32_t other = state[++turn % 3];
                state[(turn + 1) % 3] = (state[(turn + 1) % 3] ^ other) - std::rotl(other, bits);
            }
        } else {
            for (const int bits : {4, 6, 8, 16, 19, 4}) {
                std::uint32_t& other = state[(turn + 2) % 3];
                state[turn % 3] = (state[turn % 3] - other) ^ std::rotl(other, bits);
                other += state[++turn % 3];
            }
        }
    }
    return state[2];
}

}  // namespace

CodecPtr make_crc32c(const Settings& settings, Stage& stage) {
    return std::make_unique<ChecksumCodec>(stage, settings.is_start("location", false), [](ByteView bytes) {
        return crc32c_value(data_as<std::uint8_t>(bytes), bytes.size());
    });
}

CodecPtr make_crc32(const Settings& settings, Stage& stage) {
    return std::make_unique<ChecksumCodec>(stage, settings.is_start("location", true), [](ByteView bytes) {
        return libdeflate_crc32(0, bytes.data(), bytes.size());
    });
}

CodecPtr make_adler32(const Settings& settings, Stage& stage) {
    return std::make_unique<ChecksumCodec>(stage, settings.is_start("location", true), [](ByteView bytes) {
        return libdeflate_adler32(1, bytes.data(), bytes.size());
    });
}

CodecPtr make_fletcher32(const Settings& /*settings*/, Stage& stage) {
    return std::make_unique<ChecksumCodec>(stage, false, fletcher32);
}

CodecPtr make_jenkins(const Settings& settings, Stage& stage) {
    if (settings.has("prefix")) fail(Fault::unsupported, "the setting 'prefix' is not supported");
    const auto seed = static_cast<std::uint32_t>(settings.integer("initval", 0));
    return std::make_unique<ChecksumCodec>(stage, false, [seed](ByteView bytes) { return lookup3(bytes, seed); });
}

}  // namespace h5zarr
