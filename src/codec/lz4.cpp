// numcodecs' LZ4: the decoded size, 32-bit and little-endian, then one block.
#include <lz4.h>

#include "codec/byte_order.hpp"
#include "codec/codec.hpp"

namespace h5zarr {
namespace {

class Lz4Codec : public Codec {
public:
    static constexpr std::size_t header = sizeof(std::uint32_t);

    explicit Lz4Codec(int acceleration) : acceleration_(acceleration) {}

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        if (decoded.size() > LZ4_MAX_INPUT_SIZE) fail(Fault::unsupported, "it takes chunks of less than 2 GB");
        const auto size = static_cast<int>(decoded.size());
        const int bound = LZ4_compressBound(size);
        Buffer encoded(header + static_cast<std::size_t>(bound));
        store_scalar(encoded.data(), static_cast<std::uint32_t>(size));
        const int made = LZ4_compress_fast(data_as<char>(decoded), room_as<char>(encoded.span()) + header, size, bound,
                                           acceleration_);
        if (made <= 0) fail(Fault::other, "compression failed");
        encoded.resize(header + static_cast<std::size_t>(made));
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        constexpr std::size_t best_ratio = 255;
        if (encoded.size() > header && encoded.size() <= INT32_MAX) {
            const auto size = load_scalar<std::uint32_t>(encoded.data());
            if (size <= LZ4_MAX_INPUT_SIZE && size / best_ratio <= encoded.size()) {
                const ByteSpan room = out.reserve(size);
                const int made = LZ4_decompress_safe(data_as<char>(encoded) + header, room_as<char>(room),
                                                     static_cast<int>(encoded.size() - header), static_cast<int>(size));
                if (made == static_cast<int>(size)) return room;
            }
        }
        fail(Fault::damaged, "the compressed data is damaged or cut short");
    }

private:
    int acceleration_;
};

}  // namespace

CodecPtr make_lz4(const Settings& settings, Stage& stage) {
    stage.compress(stage.size + stage.size / 255 + 16 + Lz4Codec::header);
    return std::make_unique<Lz4Codec>(settings.clamped("acceleration", 1, 1, 65537));
}

}  // namespace h5zarr
