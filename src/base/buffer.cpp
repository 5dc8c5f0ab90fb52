#include "base/buffer.hpp"

#include <algorithm>

namespace h5zarr {

Buffer::Buffer(std::size_t size) : data_(new std::byte[size]), size_(size), capacity_(size) {}

Buffer::~Buffer() { delete[] data_; }

Buffer Buffer::copy_of(ByteView bytes) {
    Buffer copy(bytes.size());
    std::ranges::copy(bytes, copy.data_);
    return copy;
}

void Buffer::resize(std::size_t size) {
    if (size > capacity_) {
        Buffer larger(std::max(size, capacity_ * 2));
        std::ranges::copy(view(), larger.data_);
        swap(larger);
    }
    size_ = size;
}

}  // namespace h5zarr
