// v3's `reshape`, which moves no element. A new length is given, is the product of some old ones, or is -1 for what
// remains.
#include "codec/codec.hpp"

namespace h5zarr {

CodecPtr make_reshape(const Settings& settings, Stage& stage) {
    const Shape& old_shape = stage.chunk.shape;
    const Json& lengths = settings["shape"];
    if (!lengths.is_array() || lengths.size() > max_rank) settings.refuse("shape");
    Shape shape;
    std::optional<std::size_t> open;
    for (const Json& length : lengths) {
        shape.push_back(1);
        if (length.is_array()) {
            for (const Index d : parse_lengths(length, "the shape", 0)) {
                if (d >= old_shape.size()) settings.refuse("shape");
                shape.back() = checked_product(shape.back(), old_shape[d]);
            }
        } else if (!open && whole_number(length) == -1) {
            open = shape.size() - 1;
        } else {
            shape.back() = parse_length(length, "the shape", 1);
        }
    }
    if (open && volume(shape) != 0) shape[*open] = volume(old_shape) / volume(shape);
    if (volume(shape) != volume(old_shape)) settings.refuse("shape");
    stage.chunk.shape = std::move(shape);
    return nullptr;
}

}  // namespace h5zarr
