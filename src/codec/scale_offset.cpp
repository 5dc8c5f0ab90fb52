// v3's `scale_offset`: (value - offset) * scale, in the arithmetic of the array's own type.
#include "codec/element_filter.hpp"
#include "codec/fill_value.hpp"

namespace h5zarr {
namespace {

class ScaleOffsetFilter : public ElementFilter {
public:
    ScaleOffsetFilter(const Settings& settings, Stage& stage)
        : ElementFilter(stage, stage.chunk.type),
          offset_(fill_from_json(decoded_type(), settings["offset"], 3)),
          scale_(fill_from_json(decoded_type(), settings.has("scale") ? settings["scale"] : Json(1), 3)) {
        if (real(scale_) == 0) settings.refuse("scale");
        stage.is_lossy |= !is_integer(decoded_type());
    }

protected:
    bool encode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        const DataType& type = decoded_type();
        if (!is_integer(type)) {
            return store_real(to, type, rounded_for(type, load_real(from, type) - real(offset_)) * real(scale_));
        }
        Wide product = 0;
        const bool overflows = __builtin_mul_overflow(load_wide(from, type) - whole(offset_), whole(scale_), &product);
        return store_wide(to, type, product) && !overflows;
    }

    void decode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        const DataType& type = decoded_type();
        if (!is_integer(type)) {
            store_real(to, type, rounded_for(type, load_real(from, type) / real(scale_)) + real(offset_));
        } else if (const Wide stored = load_wide(from, type);
                   stored % whole(scale_) != 0 || !store_wide(to, type, stored / whole(scale_) + whole(offset_))) {
            fail(Fault::damaged, "a stored value does not decode to one of the array's type");
        }
    }

private:
    [[nodiscard]] double real(const std::string& element) const {
        return load_real(bytes_of(element).data(), decoded_type());
    }
    [[nodiscard]] Wide whole(const std::string& element) const {
        return load_wide(bytes_of(element).data(), decoded_type());
    }

    std::string offset_;
    std::string scale_;
};

}  // namespace

CodecPtr make_scale_offset(const Settings& settings, Stage& stage) {
    return ElementFilter::finish(std::make_unique<ScaleOffsetFilter>(settings, stage), stage);
}

}  // namespace h5zarr
