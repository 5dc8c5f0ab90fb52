#include "base/buffer.hpp"

#include <catch2/catch_test_macros.hpp>
#include <vector>

namespace h5zarr {

TEST_CASE("a buffer keeps its bytes as it grows, by a copy or by moving its pages") {
    Buffer buffer;
    std::vector<std::size_t> marked;
    for (std::size_t size = 1; size < std::size_t{400} << 20U; size = size * 3 / 2 + 1) {
        buffer.resize(size);
        buffer.data()[size - 1] = static_cast<std::byte>(marked.size());
        marked.push_back(size - 1);
    }
    for (std::size_t i = 0; i < marked.size(); ++i) CHECK(buffer.data()[marked[i]] == static_cast<std::byte>(i));
}

}  // namespace h5zarr
