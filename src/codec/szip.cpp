// szip as HDF5's filter and NCZarr store it: the decoded size, 32-bit and little-endian, then the raw stream.
#include "codec/szip.hpp"

extern "C" {
#include <szlib.h>
}

#include "codec/byte_order.hpp"
#include "codec/codec.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t szip_header = sizeof(std::uint32_t);

class SzipCodec : public Codec {
public:
    SzipCodec(const Settings& settings, Stage& stage) {
        const ChunkSpec& chunk = stage.chunk;
        const std::size_t width = chunk.type.size;
        if (!std::has_single_bit(width) || width > 8)
            fail(Fault::unsupported, "it needs elements of 1, 2, 4 or 8 bytes");
        const std::int64_t block = settings.integer("pixels-per-block");
        if (block < 2 || block > SZ_MAX_PIXELS_PER_BLOCK || block % 2 != 0) settings.refuse("pixels-per-block");
        const Index row = chunk.shape.empty() ? 1 : chunk.shape.back();
        const std::int64_t scanline = settings.integer(
            "pixels-per-scanline",
            static_cast<std::int64_t>(szip_scanline(row, volume(chunk.shape), static_cast<Index>(block))));
        if (scanline < 1 || scanline > SZ_MAX_PIXELS_PER_SCANLINE) settings.refuse("pixels-per-scanline");
        const int order = chunk.type.order == std::endian::big ? SZ_MSB_OPTION_MASK : SZ_LSB_OPTION_MASK;
        const auto coding = static_cast<int>(settings.integer("mask") & (SZ_EC_OPTION_MASK | SZ_NN_OPTION_MASK));
        parameters_.options_mask = coding | order | SZ_ALLOW_K13_OPTION_MASK | SZ_RAW_OPTION_MASK;
        parameters_.bits_per_pixel = static_cast<int>(8 * width);
        parameters_.pixels_per_block = static_cast<int>(block);
        parameters_.pixels_per_scanline = static_cast<int>(scanline);
        stage.compress(bound(stage.size));
    }

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        if (decoded.size() > UINT32_MAX || !is_whole_pixels(decoded.size())) {
            fail(Fault::unsupported, "it cannot take ", decoded.size(), " bytes");
        }
        Buffer encoded(bound(decoded.size()));
        store_scalar(encoded.data(), static_cast<std::uint32_t>(decoded.size()));
        std::size_t size = encoded.size() - szip_header;
        SZ_com_t parameters = parameters_;
        const int result =
            SZ_BufftoBuffCompress(encoded.data() + szip_header, &size, decoded.data(), decoded.size(), &parameters);
        if (result != SZ_OK) fail(Fault::other, "compression failed with the code ", result);
        encoded.resize(szip_header + size);
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        if (encoded.size() > szip_header) {
            const ByteSpan room = out.reserve(load_scalar<std::uint32_t>(encoded.data()));
            const ByteView stream = encoded.subspan(szip_header);
            if (is_whole_pixels(room.size()) && reaches(stream, room.size()) && expand(stream, room, parameters_)) {
                return room;
            }
        }
        fail(Fault::damaged, "the compressed data is damaged or cut short");
    }

private:
    static bool expand(ByteView stream, ByteSpan room, SZ_com_t parameters) {
        std::size_t size = room.size();
        return SZ_BufftoBuffDecompress(room.data(), &size, stream.data(), stream.size(), &parameters) == SZ_OK &&
               size == room.size();
    }

    /// Where it strips padding from scanlines, libaec takes a stream that is cut short for a whole one. So such a
    /// stream is first decoded with its padding, which it does measure.
    [[nodiscard]] bool reaches(ByteView stream, std::size_t size) const {
        const int block = parameters_.pixels_per_block;
        if (parameters_.pixels_per_scanline % block == 0) return true;
        SZ_com_t padded = parameters_;
        padded.pixels_per_scanline += block - padded.pixels_per_scanline % block;
        if (padded.bits_per_pixel > 16) padded.bits_per_pixel = 8;  // wide pixels are coded byte by byte
        const auto line = static_cast<std::size_t>(parameters_.pixels_per_scanline * padded.bits_per_pixel / 8);
        const auto padded_line = static_cast<std::size_t>(padded.pixels_per_scanline * padded.bits_per_pixel / 8);
        return expand(stream, Buffer(size / line * padded_line + size % line).span(), padded);
    }

    [[nodiscard]] bool is_whole_pixels(std::size_t size) const {
        return size != 0 && size % static_cast<std::size_t>(parameters_.bits_per_pixel / 8) == 0;
    }

    /// Each scanline, the last included, is padded to whole blocks, and each block has a header.
    [[nodiscard]] std::uint64_t bound(std::uint64_t size) const {
        const auto scanline = static_cast<std::uint64_t>(parameters_.pixels_per_scanline);
        const auto block = static_cast<std::uint64_t>(parameters_.pixels_per_block);
        return szip_header + (size / scanline + 8) * ((scanline + block - 1) / block) * (block + 1) + 256;
    }

    SZ_com_t parameters_{};
};

}  // namespace

Index szip_scanline(Index row, Index chunk_elements, Index pixels_per_block) {
    const Index longest = pixels_per_block * SZ_MAX_BLOCKS_PER_SCANLINE;
    return std::min(longest, row < pixels_per_block ? chunk_elements : row);
}

CodecPtr make_szip(const Settings& settings, Stage& stage) { return std::make_unique<SzipCodec>(settings, stage); }

}  // namespace h5zarr
