// Groups the first bytes of all elements, then the second bytes, and so on. Bytes past the last element stay put.
#include <algorithm>

#include "codec/codec.hpp"

namespace h5zarr {
namespace {

/// A `Width` that is known when compiling lets these loops be vectorised.
template <bool gather, class Width>
void shuffle_bytes(const std::byte* __restrict from, std::byte* __restrict to, std::size_t count, Width width) {
    for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t b = 0; b < width; ++b) {
            if constexpr (gather) {
                to[b * count + i] = from[i * width + b];
            } else {
                to[i * width + b] = from[b * count + i];
            }
        }
    }
}

class ShuffleCodec : public Codec {
public:
    explicit ShuffleCodec(std::size_t width) : width_(width) {}

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        Buffer encoded(decoded.size());
        run<true>(decoded, encoded.data());
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        const ByteSpan room = out.reserve(encoded.size());
        run<false>(encoded, room.data());
        return room;
    }

private:
    template <bool gather>
    void run(ByteView from, std::byte* to) const {
        const std::size_t count = from.size() / width_;
        if (width_ == 2) {
            shuffle_bytes<gather>(from.data(), to, count, std::integral_constant<std::size_t, 2>());
        } else if (width_ == 4) {
            shuffle_bytes<gather>(from.data(), to, count, std::integral_constant<std::size_t, 4>());
        } else if (width_ == 8) {
            shuffle_bytes<gather>(from.data(), to, count, std::integral_constant<std::size_t, 8>());
        } else {
            shuffle_bytes<gather>(from.data(), to, count, width_);
        }
        std::ranges::copy(from.subspan(count * width_), to + count * width_);
    }

    std::size_t width_;
};

}  // namespace

CodecPtr make_shuffle(const Settings& settings, Stage& stage) {
    const std::int64_t given = settings.integer("elementsize", 0);
    if (given < 0) settings.refuse("elementsize");
    // NCZarr writes 0, or nothing, for the size of the type.
    const std::size_t width = given == 0 ? stage.chunk.type.size : static_cast<std::size_t>(given);
    if (width <= 1) return nullptr;
    stage.packed_values.reset();
    return std::make_unique<ShuffleCodec>(width);
}

}  // namespace h5zarr
