#include "codec/codec.hpp"

#include <algorithm>

#include "codec/vlen.hpp"

namespace h5zarr {

void Stage::compress(std::uint64_t bound) {
    size = bound + bound / 8 + 4096;
    is_exact = false;
    packed_values.reset();
}

void Stage::require_elements() const {
    if (!is_exact || chunk.type.is_variable()) fail(Fault::unsupported, "it needs elements of a fixed size");
}

ByteSpan Output::reserve(std::uint64_t size) {
    if (stage_.is_exact ? size != stage_.size : size > stage_.size) {
        fail(Fault::damaged, "it holds ", size, " bytes where ", stage_.is_exact ? "" : "at most ", stage_.size,
             " are expected");
    }
    if (!target_.empty()) return target_;
    buffer_ = Buffer(size);
    return buffer_.span();
}

ByteSpan Output::first_room(std::size_t encoded_size) {
    const std::uint64_t guess = std::max<std::uint64_t>(std::uint64_t{4} * encoded_size, std::uint64_t{256} << 10);
    return reserve(stage_.is_exact ? stage_.size : std::min(guess, stage_.size));
}

ByteSpan Output::more_room(std::size_t produced) {
    if (stage_.is_exact || buffer_.size() >= stage_.size) {
        fail(Fault::damaged, "it holds more than the ", stage_.size, " bytes that are expected");
    }
    if (stage_.packed_values) check_start_of_packed(buffer_.view().first(produced), *stage_.packed_values);
    buffer_.resize(std::min<std::uint64_t>(std::uint64_t{2} * buffer_.size(), stage_.size));
    return buffer_.span();
}

}  // namespace h5zarr
