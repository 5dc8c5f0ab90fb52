// Rounds to `keepbits` bits, ties to even: of a real's fraction, or from an integer's highest set bit.
#include <cmath>

#include "codec/codec.hpp"
#include "codec/numbers.hpp"

namespace h5zarr {
namespace {

std::uint64_t without_low_bits(std::uint64_t word, std::int64_t dropped) {
    if (dropped <= 0) return word;
    const std::uint64_t unit = std::uint64_t{1} << static_cast<unsigned>(dropped);
    return (word + unit / 2 - ((word & unit) != 0 ? 0 : 1)) & ~(unit - 1);
}

class BitRoundCodec : public Codec {
public:
    BitRoundCodec(DataType type, std::int64_t kept) : type_(std::move(type)), kept_(kept) {}

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        Buffer encoded(decoded.size());
        for (std::size_t at = 0; at < decoded.size(); at += type_.size) {
            const std::byte* from = decoded.data() + at;
            store_bits(encoded.data() + at, type_, type_.kind == Kind::real ? round_real(from) : round_integer(from));
        }
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& /*out*/) const override { return encoded; }

private:
    [[nodiscard]] std::uint64_t round_real(const std::byte* from) const {
        const int narrow_fraction = type_.size == 2 ? 10 : 23;
        const std::uint64_t bits = load_bits(from, type_);
        if (std::isnan(load_real(from, type_))) return bits;
        return without_low_bits(bits, (type_.size == 8 ? 52 : narrow_fraction) - kept_);
    }

    [[nodiscard]] std::uint64_t round_integer(const std::byte* from) const {
        const std::uint64_t value = load_integer(from, type_);
        const bool is_negative = is_signed(type_) && static_cast<std::int64_t>(value) < 0;
        const std::uint64_t size = is_negative ? -value : value;
        const std::int64_t dropped = static_cast<std::int64_t>(std::bit_width(size)) - std::max<std::int64_t>(kept_, 1);
        std::uint64_t rounded = without_low_bits(size, dropped);
        // What would round past the type's largest value rounds down.
        const std::uint64_t largest = UINT64_MAX >> (64 - 8 * type_.size + (is_signed(type_) ? 1 : 0));
        if (dropped > 0 && !is_negative && (rounded > largest || rounded == 0)) {
            rounded -= std::uint64_t{1} << static_cast<unsigned>(dropped);
        }
        return is_negative ? -rounded : rounded;
    }

    DataType type_;
    std::int64_t kept_;
};

}  // namespace

CodecPtr make_bitround(const Settings& settings, Stage& stage) {
    stage.require_elements();
    DataType type = component_of(stage.chunk.type);
    if ((type.kind != Kind::real && !is_integer(type)) || stage.size % type.size != 0) {
        fail(Fault::unsupported, "it takes only numbers");
    }
    const std::int64_t kept = settings.integer("keepbits");
    if (kept < 0) settings.refuse("keepbits");
    stage.is_lossy = true;
    return std::make_unique<BitRoundCodec>(std::move(type), kept);
}

}  // namespace h5zarr
