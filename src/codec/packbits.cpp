// Two codecs of one name. v3's packs a range of bits of each number, and fills a byte from its lowest bit.
// numcodecs' packs booleans, and fills a byte from its highest. A byte at one end may count the padding bits.
#include "codec/codec.hpp"
#include "codec/numbers.hpp"

namespace h5zarr {
namespace {

struct BitPacking {
    DataType type;  ///< of one component
    unsigned first_bit = 0;
    unsigned bits = 1;
    bool counts_first = false;
    bool counts_last = false;
    bool from_highest = false;
};

class PackBitsCodec : public Codec {
public:
    PackBitsCodec(BitPacking packing, Stage& stage)
        : packing_(std::move(packing)),
          count_(stage.size / packing_.type.size),
          size_((count_ * packing_.bits + 7) / 8 + (packing_.counts_first || packing_.counts_last ? 1 : 0)) {
        stage.size = size_;
        stage.chunk = {DataType{}, {size_}, std::string(1, '\0')};
    }

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        Buffer encoded(size_);
        std::ranges::fill(encoded.span(), std::byte{0});
        std::size_t at = start();
        for (std::size_t i = 0; i < count_; ++i) {
            std::uint64_t word = load_bits(decoded.data() + i * packing_.type.size, packing_.type);
            if (packing_.type.kind == Kind::boolean) word = word != 0 ? 1 : 0;
            for (unsigned bit = 0; bit < packing_.bits; ++bit, ++at) {
                encoded.data()[at / 8] |=
                    static_cast<std::byte>((word >> (packing_.first_bit + bit) & 1U) << shift(at));
            }
        }
        if (packing_.counts_first || packing_.counts_last) encoded.data()[counter()] = padding();
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        if ((packing_.counts_first || packing_.counts_last) && encoded[counter()] != padding()) {
            fail(Fault::damaged, "its number of padding bits does not fit the chunk");
        }
        const ByteSpan room = out.reserve(count_ * packing_.type.size);
        std::size_t at = start();
        for (std::size_t i = 0; i < count_; ++i) {
            std::uint64_t word = 0;
            for (unsigned bit = 0; bit < packing_.bits; ++bit, ++at) {
                word |= (std::to_integer<std::uint64_t>(encoded[at / 8]) >> shift(at) & 1U)
                        << (packing_.first_bit + bit);
            }
            if (is_signed(packing_.type)) word = sign_extended(word, packing_.first_bit + packing_.bits);
            store_bits(room.data() + i * packing_.type.size, packing_.type, word);
        }
        return room;
    }

private:
    [[nodiscard]] std::size_t start() const { return packing_.counts_first ? 8 : 0; }
    [[nodiscard]] std::size_t shift(std::size_t at) const { return packing_.from_highest ? 7 - at % 8 : at % 8; }
    [[nodiscard]] std::size_t counter() const { return packing_.counts_first ? 0 : size_ - 1; }
    [[nodiscard]] std::byte padding() const { return static_cast<std::byte>((8 - count_ * packing_.bits % 8) % 8); }

    BitPacking packing_;
    std::size_t count_;
    std::size_t size_;
};

}  // namespace

CodecPtr make_packbits(const Settings& settings, Stage& stage) {
    stage.require_elements();
    DataType type = component_of(stage.chunk.type);
    if (type.kind != Kind::real && !is_integer(type)) fail(Fault::unsupported, "it takes only numbers");
    const auto width = static_cast<std::int64_t>(type.kind == Kind::boolean ? 1 : 8 * type.size);
    const std::int64_t first = settings.integer("first_bit", 0);
    const std::int64_t last = settings.integer("last_bit", width - 1);
    if (last < 0 || last >= width) settings.refuse("last_bit");
    if (first < 0 || first > last) settings.refuse("first_bit");
    const std::string padding = settings.text("padding_encoding", "none");
    if (padding != "none" && padding != "first_byte" && padding != "last_byte") settings.refuse("padding_encoding");
    stage.is_lossy |= last - first + 1 < width;
    return std::make_unique<PackBitsCodec>(
        BitPacking{type, static_cast<unsigned>(first), static_cast<unsigned>(last - first + 1), padding == "first_byte",
                   padding == "last_byte"},
        stage);
}

CodecPtr make_numcodecs_packbits(const Settings& /*settings*/, Stage& stage) {
    stage.require_elements();
    if (stage.chunk.type.size != 1) fail(Fault::unsupported, "it takes only booleans");
    stage.is_lossy |= stage.chunk.type.kind != Kind::boolean;
    return std::make_unique<PackBitsCodec>(
        BitPacking{.type = {Kind::boolean}, .counts_first = true, .from_highest = true}, stage);
}

}  // namespace h5zarr
