#include "base/json.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "base/text.hpp"
#include "support/failure.hpp"

namespace h5zarr::testing {

TEST_CASE("bare NaN and Infinity are numbers, and are written back as they came") {
    const std::string text =
        R"({"NaN":[null,NaN,-Infinity,"null \" NaN\\",Infinity,null],"b":[18446744073709551615,-1,1.0,{},"é"]})";
    const Json value = parse_json(text);
    CHECK(std::isnan(value["NaN"][1].get<double>()));
    CHECK(value["NaN"][2].get<double>() == -INFINITY);
    CHECK(dump_json(value) == text);
    CHECK(dump_json(value["b"], 2) == value["b"].dump(2));
}

TEST_CASE("long integers and lone surrogates are written back as they came") {
    const std::string text = R"({"a":[18446744073709551616,-9223372036854775809,null,"NaN",)" + std::string(400, '7') +
                             R"(,NaN],"b\udcb0":"\ud83d\n\\ud800é\udc00","c":""})";
    CHECK(dump_json(parse_json(text)) == text);
    CHECK(parse_json(R"(["\ud800", "\ud83d\ude00"])")[1] == "\U0001F600");
    CHECK(surrogates_to_bytes(parse_json(R"("\udcb0C")").get<std::string>()) == "\260C");
    CHECK(dump_json(bytes_to_surrogates("\260é")) == R"("\udcb0é")");
    for (const char* malformed : {R"("\ud800)", R"("\ud800\q")", R"("\ud800\")", R"({NaN:1})"}) {
        CHECK_THROWS_AS(parse_json(malformed), Error);
    }
}

TEST_CASE("only the outermost object's own list of strings is emptied") {
    CHECK(without_strings_in(R"({"a":[{"m":["x"]}],"b":"\"m\":[","m":["]","\"",""],"z":1})", "m") ==
          R"({"a":[{"m":["x"]}],"b":"\"m\":[","m":[],"z":1})");
    for (const char* text : {"", R"({"m":["x",1]})", R"({"m":["x)", R"({"m":[)", R"({"mm":["x"]})", R"({"m":"x"})"}) {
        CHECK(without_strings_in(text, "m") == text);
    }
}

TEST_CASE("JSON may begin with a byte order mark") { CHECK(parse_json("\xEF\xBB\xBF{\"a\": 1}\r\n")["a"] == 1); }

TEST_CASE("what is not JSON, or is nested too deep, is refused") {
    for (const char* text : {"", "{", "[1,]", "nul", "NaNa", "{} x", "\"\xFF\"", "\"\\", "1e999"}) {
        CHECK(fault_of([&] { return parse_json(text); }) == Fault::damaged);
    }
    CHECK(parse_json(std::string(max_json_depth, '[') + std::string(max_json_depth, ']')).is_array());
    CHECK(fault_of([] { return parse_json(std::string(100000, '[')); }) == Fault::unsupported);
    CHECK(fault_of([] { return dump_json("\xFF"); }) == Fault::unsupported);
}

TEST_CASE("base64 follows RFC 4648") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}, {"\xFB\xFF\xFE", "+//+"}};
    for (const auto& [bytes, text] : cases) {
        CHECK(to_base64(bytes) == text);
        CHECK(from_base64(text) == bytes);
    }
    for (const char* text : {"Z", "Zg=x", "n a"}) CHECK(fault_of([&] { return from_base64(text); }) == Fault::damaged);
}

TEST_CASE("UTF-8 and UTF-32 convert both ways, and refuse what is no text") {
    CHECK(to_utf8(U"aé€😀") == "aé€😀");
    CHECK((to_utf32("aé€😀") == U"aé€😀"));
    for (const char* bytes : {"\x80", "\xC0\x80", "\xE2\x82", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xC3x"})
        CHECK_FALSE(is_utf8(bytes));
    CHECK(fault_of([] { return to_utf8(std::u32string(1, 0xD800)); }) == Fault::damaged);
}

}  // namespace h5zarr::testing
