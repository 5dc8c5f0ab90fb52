// numcodecs' `astype`, and `quantize`, which first rounds to the power of two that keeps some decimal digits.
#include <cmath>

#include "codec/element_filter.hpp"

namespace h5zarr {
namespace {

class AsTypeFilter : public ElementFilter {
public:
    using ElementFilter::ElementFilter;

protected:
    bool encode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        return cast_number(from, decoded_type(), to, encoded_type());
    }
    void decode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        cast_number(from, encoded_type(), to, decoded_type());
    }
};

class QuantizeFilter : public AsTypeFilter {
public:
    QuantizeFilter(const Settings& settings, Stage& stage)
        : AsTypeFilter(stage, settings["dtype"], settings["astype"]),
          scale_(std::exp2(std::ceil(std::log2(10.0) * static_cast<double>(settings.integer("digits"))))) {}

protected:
    bool encode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        const double value = load_real(from, decoded_type());
        const double rounded = std::nearbyint(value * scale_) / scale_;
        return store_real(to, encoded_type(), std::isfinite(rounded) ? rounded : value);
    }

private:
    double scale_;
};

}  // namespace

CodecPtr make_astype(const Settings& settings, Stage& stage) {
    if (!settings.has("encode_dtype")) settings.refuse("encode_dtype");
    stage.is_lossy = true;
    return ElementFilter::finish(
        std::make_unique<AsTypeFilter>(stage, settings["decode_dtype"], settings["encode_dtype"]), stage);
}

CodecPtr make_quantize(const Settings& settings, Stage& stage) {
    stage.is_lossy = true;
    return ElementFilter::finish(std::make_unique<QuantizeFilter>(settings, stage), stage);
}

}  // namespace h5zarr
