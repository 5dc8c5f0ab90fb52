// gzip and zlib: one compression in two wrappers.
#include <libdeflate.h>

#include <algorithm>

#include "codec/codec.hpp"
#include "codec/context_pool.hpp"

namespace h5zarr {
namespace {

constexpr int max_deflate_level = 12;
std::array<ContextPool<libdeflate_compressor, libdeflate_free_compressor>, max_deflate_level + 1> deflaters;
ContextPool<libdeflate_decompressor, libdeflate_free_decompressor> inflaters;

struct DeflateWrapper {
    decltype(&libdeflate_gzip_compress) compress;
    decltype(&libdeflate_gzip_compress_bound) bound;
    decltype(&libdeflate_gzip_decompress_ex) decompress;
};

class DeflateCodec : public Codec {
public:
    DeflateCodec(const DeflateWrapper& wrapper, const Settings& settings, Stage& stage)
        : wrapper_(wrapper), level_(settings.clamped("level", 1, -1, max_deflate_level)) {
        if (level_ < 0) level_ = 6;  // what zlib makes of -1
        stage.compress(wrapper_.bound(nullptr, stage.size));
    }

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        const auto deflater = deflaters.at(level_).borrow([&] { return libdeflate_alloc_compressor(level_); });
        Buffer encoded(wrapper_.bound(deflater.get(), decoded.size()));
        encoded.resize(
            wrapper_.compress(deflater.get(), decoded.data(), decoded.size(), encoded.data(), encoded.size()));
        return encoded;
    }

    /// A gzip stream may hold several members, and zeros after the last.
    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        const auto inflater = inflaters.borrow(libdeflate_alloc_decompressor);
        ByteSpan room = out.first_room(encoded.size());
        std::size_t produced = 0;
        for (;;) {
            std::size_t used = 0;
            std::size_t made = 0;
            const libdeflate_result result =
                wrapper_.decompress(inflater.get(), encoded.data(), encoded.size(), room.data() + produced,
                                    room.size() - produced, &used, &made);
            if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
                // The library stops less than one stored block, of 64 KiB at most, before the end of the room.
                constexpr std::size_t unfilled = std::size_t{65} << 10U;
                room = out.more_room(std::max(produced + unfilled, room.size()) - unfilled);
                continue;
            }
            if (result != LIBDEFLATE_SUCCESS) fail(Fault::damaged, "the compressed data is damaged or cut short");
            produced += made;
            encoded = encoded.subspan(used);
            if (std::ranges::all_of(encoded, [](std::byte b) { return b == std::byte{0}; })) {
                return room.first(produced);
            }
        }
    }

private:
    DeflateWrapper wrapper_;
    int level_;
};

}  // namespace

CodecPtr make_gzip(const Settings& settings, Stage& stage) {
    const DeflateWrapper gzip{libdeflate_gzip_compress, libdeflate_gzip_compress_bound, libdeflate_gzip_decompress_ex};
    return std::make_unique<DeflateCodec>(gzip, settings, stage);
}

CodecPtr make_zlib(const Settings& settings, Stage& stage) {
    const DeflateWrapper zlib{libdeflate_zlib_compress, libdeflate_zlib_compress_bound, libdeflate_zlib_decompress_ex};
    return std::make_unique<DeflateCodec>(zlib, settings, stage);
}

}  // namespace h5zarr
