#include "base/rope.hpp"

#include <catch2/catch_test_macros.hpp>
#include <string>

namespace h5zarr {

TEST_CASE("every slice of a rope is that part of its text") {
    const std::string text = "0123456789";
    Rope rope;
    for (const char* piece : {"", "012", "3", "", "45678", "9"}) rope.append(bytes_of(piece));
    for (std::size_t offset = 0; offset <= text.size(); ++offset) {
        for (std::size_t size = 0; size <= text.size() + 1; ++size) {
            CAPTURE(offset, size);
            const Rope slice = rope.slice(offset, size);
            CHECK(text_of(slice.joined().view()) == text.substr(offset, size));
            CHECK(slice.equals(bytes_of(text.substr(offset, size))));
        }
    }
    CHECK(rope.slice(99, 5).empty());
    CHECK(!rope.equals(bytes_of("012345678")));
    CHECK(!rope.equals(bytes_of("01234567x9")));
}

TEST_CASE("a slice keeps the buffers of a rope that is gone") {
    const Rope slice = Rope(Buffer::copy_of(bytes_of("owned bytes"))).slice(6, 5);
    const Buffer next = Buffer::copy_of(bytes_of("other value"));
    CHECK(slice.equals(bytes_of("bytes")));
}

}  // namespace h5zarr
