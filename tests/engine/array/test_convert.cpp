#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>

#include "array/convert.hpp"
#include "array/rig.hpp"

namespace h5zarr::testing {
namespace {

constexpr std::endian foreign = std::endian::native == std::endian::little ? std::endian::big : std::endian::little;

template <class Number>
DataType type_of(std::endian order = std::endian::native) {
    const Kind integer = std::is_signed_v<Number> ? Kind::signed_integer : Kind::unsigned_integer;
    return {std::is_floating_point_v<Number> ? Kind::real : integer, sizeof(Number), order};
}

template <class To, class From>
std::vector<To> convert_all(const std::vector<From>& values, std::endian from_order = std::endian::native,
                            std::endian to_order = std::endian::native) {
    std::vector<To> results(values.size());
    mover_between(type_of<From>(from_order), type_of<To>(to_order))
        .move({reinterpret_cast<std::byte*>(results.data()), sizeof(To),
               reinterpret_cast<const std::byte*>(values.data()), sizeof(From), values.size()});
    return results;
}

}  // namespace

TEST_CASE("integers saturate, as in HDF5") {
    CHECK(convert_all<std::int8_t, std::int32_t>({-129, -128, 127, 128}) ==
          std::vector<std::int8_t>{-128, -128, 127, 127});
    CHECK(convert_all<std::uint16_t, std::int64_t>({-1, 70000}) == std::vector<std::uint16_t>{0, 65535});
    CHECK(convert_all<std::uint64_t, std::int8_t>({-1, 5}) == std::vector<std::uint64_t>{0, 5});
    CHECK(convert_all<std::int32_t, std::uint32_t>({0x80000000}) == std::vector<std::int32_t>{0x7fffffff});
}

TEST_CASE("a double beyond the largest float becomes infinite, as in HDF5") {
    const double largest = std::numeric_limits<float>::max();
    const auto floats = convert_all<float, double>({largest, std::nextafter(largest, 1e300), -1e300, std::nan("")});
    CHECK((floats[0] == largest && std::isinf(floats[1]) && floats[2] < -largest && std::isnan(floats[3])));
}

TEST_CASE("bytes are swapped on either side of a conversion") {
    CHECK(convert_all<std::uint32_t, std::uint32_t>({0x01020304}, foreign) == Values{0x04030201});
    CHECK(convert_all<std::uint32_t, std::uint16_t>({0x0102}, foreign) == Values{0x0201});
    CHECK(convert_all<std::uint32_t, std::uint16_t>({0x0102}, foreign, foreign) == Values{0x01020000});
}

TEST_CASE("conversions whose results differ among builds of HDF5 are left to it") {
    CHECK_FALSE(can_convert(type_of<float>(), type_of<std::int32_t>()));
    CHECK_FALSE(can_convert(type_of<double>(foreign), type_of<float>()));
    CHECK_FALSE(can_convert(type_of<std::int64_t>(foreign), type_of<double>()));
    CHECK_FALSE(can_convert(type_of<std::int32_t>(foreign), type_of<std::uint32_t>()));
    CHECK_FALSE(can_convert({Kind::real, 2}, type_of<float>()));
    CHECK(can_convert(type_of<std::int16_t>(foreign), type_of<float>()));
}

TEST_CASE("transfers convert, with strides on both sides and for fill values") {
    const Rig rig({.shape = {4000}, .chunk = {3000}});
    Array array = rig.open();
    std::vector<std::int16_t> written(2400);
    std::iota(written.begin(), written.end(), -2);
    const DataType narrow = type_of<std::int16_t>();
    const std::vector<Span> every_other{{0, 2, 1200, 1}};
    array.write(every_other, reinterpret_cast<const std::byte*>(written.data()), {Shape{4}, &narrow});
    std::vector<double> expected(8000);
    for (int i = 0; i < 4000; ++i) expected[2 * i] = i % 2 == 0 && i < 2400 ? std::max(0, i - 2) : int{fill_value};
    const DataType wide = type_of<double>();
    for (int round = 0; round < 2; ++round) {
        std::vector<double> values(8000);
        array.read(all_of(array), reinterpret_cast<std::byte*>(values.data()), {Shape{16}, &wide});
        CHECK(values == expected);
        array.flush();
    }
}

}  // namespace h5zarr::testing
