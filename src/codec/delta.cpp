// numcodecs' `delta`: each element less the one before it.
#include <cmath>

#include "codec/element_filter.hpp"

namespace h5zarr {
namespace {

class DeltaFilter : public ElementFilter {
public:
    DeltaFilter(const Settings& settings, Stage& stage)
        : ElementFilter(stage, settings["dtype"], settings["astype"]),
          is_whole_(is_integer(decoded_type()) && is_integer(encoded_type())) {
        if (decoded_type().kind == Kind::boolean) fail(Fault::unsupported, "it does not take booleans");
        stage.is_lossy |= !is_whole_ || encoded_type().size < decoded_type().size;
    }

protected:
    bool encode_one(const std::byte* from, std::byte* to, Carry& carry) const override {
        if (!is_whole_) {
            const double value = load_real(from, decoded_type());
            // A NaN or an infinity spoils every later sum.
            const bool spoilt = !std::isfinite(carry.real) && std::isfinite(value);
            const double step = rounded_for(decoded_type(), value - carry.real);
            if (std::isfinite(carry.real)) carry.real = value;
            return store_real(to, encoded_type(), step) && !spoilt;
        }
        const std::uint64_t value = load_integer(from, decoded_type());
        store_bits(to, encoded_type(), value - std::exchange(carry.integer, value));
        carry.restored += load_integer(to, encoded_type());
        return sign_extended(carry.restored - value, 8 * decoded_type().size) == 0;
    }

    void decode_one(const std::byte* from, std::byte* to, Carry& carry) const override {
        if (is_whole_) {
            store_bits(to, decoded_type(), carry.integer += load_integer(from, encoded_type()));
        } else {
            carry.real = rounded_for(decoded_type(), carry.real + load_real(from, encoded_type()));
            store_real(to, decoded_type(), carry.real);
        }
    }

private:
    bool is_whole_;
};

}  // namespace

CodecPtr make_delta(const Settings& settings, Stage& stage) {
    return ElementFilter::finish(std::make_unique<DeltaFilter>(settings, stage), stage);
}

}  // namespace h5zarr
