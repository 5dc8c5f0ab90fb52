// numcodecs' `fixedscaleoffset`: (value - offset) * scale, rounded to a whole number.
#include <cmath>

#include "codec/element_filter.hpp"

namespace h5zarr {
namespace {

class FixedScaleOffsetFilter : public ElementFilter {
public:
    FixedScaleOffsetFilter(const Settings& settings, Stage& stage)
        : ElementFilter(stage, settings["dtype"], settings["astype"]),
          offset_(settings.number("offset")),
          scale_(settings.number("scale")) {
        if (scale_ == 0) settings.refuse("scale");
    }

protected:
    bool encode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        const DataType& type = decoded_type();
        const double shifted = rounded_for(type, load_real(from, type) - rounded_for(type, offset_));
        return store_real(to, encoded_type(), std::nearbyint(rounded_for(type, shifted * rounded_for(type, scale_))));
    }

    void decode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        const DataType& type = encoded_type();
        const double scaled = rounded_for(type, load_real(from, type) / rounded_for(type, scale_));
        store_real(to, decoded_type(), rounded_for(type, scaled + rounded_for(type, offset_)));
    }

private:
    double offset_;
    double scale_;
};

}  // namespace

CodecPtr make_fixedscaleoffset(const Settings& settings, Stage& stage) {
    stage.is_lossy = true;
    return ElementFilter::finish(std::make_unique<FixedScaleOffsetFilter>(settings, stage), stage);
}

}  // namespace h5zarr
