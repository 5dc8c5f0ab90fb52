// v3's `cast_value`. The same rules hold in both directions: a map of special values, then rounding, then a rule for
// what is out of range.
#include <cmath>

#include "codec/element_filter.hpp"
#include "codec/fill_value.hpp"
#include "codec/type_name.hpp"

namespace h5zarr {
namespace {

enum class Rounding : std::uint8_t { nearest_even, towards_zero, towards_positive, towards_negative, nearest_away };
enum class OutOfRange : std::uint8_t { refuse, clamp, wrap };

/// The position of a setting among its choices, of which the first is the default.
std::ptrdiff_t cast_choice(const Settings& settings, std::string_view key,
                           std::initializer_list<std::string_view> choices) {
    const auto* found = std::ranges::find(choices, settings.text(key, *choices.begin()));
    if (found == choices.end()) settings.refuse(key);
    return found - choices.begin();
}

class Cast {
public:
    Cast(DataType from, DataType to, const Settings& settings, std::string_view direction)
        : from_(std::move(from)),
          to_(std::move(to)),
          rounding_(static_cast<Rounding>(
              cast_choice(settings, "rounding",
                          {"nearest-even", "towards-zero", "towards-positive", "towards-negative", "nearest-away"}))),
          out_of_range_(static_cast<OutOfRange>(cast_choice(settings, "out_of_range", {"", "clamp", "wrap"}))) {
        for (const Json& pair : member(settings["scalar_map"], direction)) {
            if (!pair.is_array() || pair.size() != 2) settings.refuse("scalar_map");
            map_.emplace_back(fill_from_json(from_, pair[0], 3), fill_from_json(to_, pair[1], 3));
        }
    }

    bool operator()(const std::byte* from, std::byte* to) const {
        const long double value = exact(from);
        for (const auto& [key, mapped] : map_) {
            const long double special = exact(bytes_of(key).data());
            if (special != value && !(std::isnan(special) && std::isnan(value))) continue;
            std::ranges::copy(bytes_of(mapped), to);
            return true;
        }
        if (!std::isfinite(value)) return store_real(to, to_, static_cast<double>(value));
        if (is_integer(to_)) return store_whole(to, rounded(value));
        // Scaled so that the last bit which the type keeps is worth 1, the value rounds as a whole number.
        const auto [digits, least_exponent] =
            std::array<std::pair<int, int>, 3>{{{11, -14}, {24, -126}, {53, -1022}}}.at(to_.size / 4);
        const int shift = digits - 1 - std::max(value == 0 ? 0 : std::ilogb(value), least_exponent);
        return store_real(to, to_, static_cast<double>(std::ldexp(rounded(std::ldexp(value, shift)), -shift))) ||
               out_of_range_ == OutOfRange::clamp;
    }

private:
    [[nodiscard]] long double exact(const std::byte* from) const {
        return is_integer(from_) ? static_cast<long double>(load_wide(from, from_)) : load_real(from, from_);
    }

    [[nodiscard]] long double rounded(long double value) const {
        switch (rounding_) {
            case Rounding::towards_zero:
                return std::trunc(value);
            case Rounding::towards_positive:
                return std::ceil(value);
            case Rounding::towards_negative:
                return std::floor(value);
            case Rounding::nearest_away:
                return std::round(value);
            default:
                return std::nearbyint(value);
        }
    }

    bool store_whole(std::byte* to, long double value) const {
        if (out_of_range_ == OutOfRange::clamp) {
            const long double end = std::ldexp(1.0L, static_cast<int>(8 * to_.size) - (is_signed(to_) ? 1 : 0));
            value = std::clamp(value, is_signed(to_) ? -end : 0, end - 1);
        }
        const bool is_small = std::abs(value) < 0x1p64L;
        const bool fits = store_wide(to, to_, static_cast<Wide>(is_small ? value : std::fmod(value, 0x1p64L)));
        return (fits && is_small) || out_of_range_ == OutOfRange::wrap;
    }

    DataType from_;
    DataType to_;
    Rounding rounding_;
    OutOfRange out_of_range_;
    std::vector<std::pair<std::string, std::string>> map_;
};

class CastValueFilter : public ElementFilter {
public:
    CastValueFilter(const Settings& settings, Stage& stage)
        : ElementFilter(stage, parse_v3_type(settings["data_type"])),
          forward_(decoded_type(), encoded_type(), settings, "encode"),
          back_(encoded_type(), decoded_type(), settings, "decode") {}

protected:
    bool encode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        return forward_(from, to);
    }
    void decode_one(const std::byte* from, std::byte* to, Carry& /*carry*/) const override {
        if (!back_(from, to)) fail(Fault::damaged, "a stored value is out of the range of the array's type");
    }

private:
    Cast forward_;
    Cast back_;
};

}  // namespace

CodecPtr make_cast_value(const Settings& settings, Stage& stage) {
    stage.is_lossy = true;
    return ElementFilter::finish(std::make_unique<CastValueFilter>(settings, stage), stage);
}

}  // namespace h5zarr
