#pragma once

#include "codec/codec.hpp"
#include "codec/numbers.hpp"

namespace h5zarr {

/// A filter that turns each number into one of another type. Where numcodecs would let a value wrap around in
/// silence, encoding fails instead. Only the fill value is exempt, since it pads chunks whether it fits or not.
class ElementFilter : public Codec {
public:
    /// `decoded` and `encoded` are NumPy types. Null stands for the stage's type, and for `decoded`.
    ElementFilter(Stage& stage, const Json& decoded, const Json& encoded);
    /// From the stage's type.
    ElementFilter(Stage& stage, const DataType& encoded);

    [[nodiscard]] Buffer encode(ByteView decoded) const override;
    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override;

    /// Gives the stage the fill value as this filter encodes it.
    static CodecPtr finish(std::unique_ptr<ElementFilter> filter, Stage& stage);

protected:
    /// What one element leaves for the next.
    struct Carry {
        std::uint64_t integer = 0;
        std::uint64_t restored = 0;
        double real = -0.0;  ///< which leaves any number as it is when added
    };

    /// False where the value does not fit.
    virtual bool encode_one(const std::byte* from, std::byte* to, Carry& carry) const = 0;
    virtual void decode_one(const std::byte* from, std::byte* to, Carry& carry) const = 0;

    [[nodiscard]] const DataType& decoded_type() const { return decoded_; }
    [[nodiscard]] const DataType& encoded_type() const { return encoded_; }

private:
    DataType decoded_;
    DataType encoded_;
    std::string fill_;
};

/// NumPy's cast of one number. False where it does not fit.
bool cast_number(const std::byte* from, const DataType& from_type, std::byte* to, const DataType& to_type);

}  // namespace h5zarr
