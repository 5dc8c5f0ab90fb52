#include <algorithm>
#include <numeric>

#include "codec/codec.hpp"
#include "codec/strided.hpp"
#include "codec/vlen.hpp"

namespace h5zarr {
namespace {

/// Dimension `d` of the result is dimension `order[d]` of an array.
class Permutation {
public:
    Permutation(const Shape& shape, const Shape& order) {
        const Shape strides = element_strides(shape);
        for (const Index d : order) {
            shape_.push_back(shape[d]);
            from_strides_.push_back(strides[d]);
        }
        to_strides_ = element_strides(shape_);
    }

    [[nodiscard]] const Shape& shape() const { return shape_; }

    void apply(ByteView from, ByteSpan to, std::size_t width) const {
        copy_box(from.data(), from_strides_, to.data(), to_strides_, shape_, width);
    }

    [[nodiscard]] Buffer apply_to_packed(ByteView packed) const {
        const std::vector<std::string_view> values = unpack_values(packed, volume(shape_));
        std::vector<std::string_view> moved(values.size());
        apply(std::as_bytes(std::span(values)), std::as_writable_bytes(std::span(moved)), sizeof(std::string_view));
        return pack_values(moved);
    }

private:
    Shape shape_;
    Shape from_strides_;
    Shape to_strides_;
};

class TransposeCodec : public Codec {
public:
    TransposeCodec(Permutation forward, Permutation back, std::size_t width)
        : forward_(std::move(forward)), back_(std::move(back)), width_(width) {}

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        if (width_ == 0) return forward_.apply_to_packed(decoded);
        Buffer encoded(decoded.size());
        forward_.apply(decoded, encoded.span(), width_);
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        if (width_ == 0) return out.adopt(back_.apply_to_packed(encoded));
        const ByteSpan room = out.reserve(encoded.size());
        back_.apply(encoded, room, width_);
        return room;
    }

private:
    Permutation forward_;
    Permutation back_;
    std::size_t width_;  ///< 0 for variable length
};

}  // namespace

CodecPtr make_transpose(const Settings& settings, Stage& stage) {
    Shape& shape = stage.chunk.shape;
    Shape natural(shape.size());
    std::iota(natural.begin(), natural.end(), 0);
    Shape order = natural;
    // Early drafts of v3 spelled the order as NumPy does.
    if (settings["order"] == "F") {
        std::ranges::reverse(order);
    } else if (settings["order"] != "C") {
        order = parse_lengths(settings["order"], "the order", 0);
    }
    if (!std::ranges::is_permutation(order, natural)) settings.refuse("order");
    if (order == natural) return nullptr;
    Shape inverse(order.size());
    for (const Index d : natural) inverse[order[d]] = d;
    Permutation forward(shape, order);
    shape = forward.shape();
    return std::make_unique<TransposeCodec>(std::move(forward), Permutation(shape, inverse), stage.chunk.type.size);
}

}  // namespace h5zarr
