#include "codec/settings.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace h5zarr {

Json spelled_number(const Json& value) {
    if (value.is_number()) return value;
    if (value.is_binary()) return std::strtod(dump_json(value).c_str(), nullptr);
    if (!value.is_string()) return nullptr;
    const auto& text = value.get_ref<const std::string&>();
    if (text.find_first_not_of("0123456789+-.eE ") != std::string::npos) return nullptr;
    Json number = Json::parse(text, nullptr, false);
    return number.is_number() ? number : Json();
}

std::optional<std::int64_t> whole_number(const Json& value) {
    const Json number = spelled_number(value);
    if (number.is_null()) return std::nullopt;
    if (number.is_number_float()) {
        const auto real = number.get<double>();
        if (std::trunc(real) != real || real < -0x1p63 || real >= 0x1p63) return std::nullopt;
    } else if (number.is_number_unsigned() && number.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max()) {
        return std::nullopt;
    }
    return number.get<std::int64_t>();
}

Index parse_length(const Json& value, std::string_view what, Index least) {
    const std::optional<std::int64_t> length = whole_number(value);
    if (!length || *length < static_cast<std::int64_t>(least)) {
        fail(Fault::damaged, what, " holds ", excerpt(value), ", not a whole number from ", least, " to 2^63-1");
    }
    return static_cast<Index>(*length);
}

Shape parse_lengths(const Json& list, std::string_view what, Index least) {
    if (!list.is_array()) fail(Fault::damaged, what, " is ", excerpt(list), ", not a list of lengths");
    if (list.size() > max_rank) {
        fail(Fault::unsupported, what, " has ", list.size(), " dimensions; the limit is ", max_rank);
    }
    Shape lengths;
    for (const Json& length : list) lengths.push_back(parse_length(length, what, least));
    return lengths;
}

void Settings::refuse(std::string_view key) const {
    if (!has(key)) fail(Fault::damaged, "the setting '", key, "' is missing");
    fail(Fault::damaged, "the setting '", key, "' cannot be ", excerpt((*this)[key]));
}

std::int64_t Settings::integer(std::string_view key, std::optional<std::int64_t> fallback) const {
    const std::optional<std::int64_t> value = has(key) ? whole_number((*this)[key]) : fallback;
    if (!value) refuse(key);
    return *value;
}

int Settings::clamped(std::string_view key, int fallback, int least, int most) const {
    return static_cast<int>(std::clamp<std::int64_t>(integer(key, fallback), least, most));
}

double Settings::number(std::string_view key, std::optional<double> fallback) const {
    if (!has(key) && fallback) return *fallback;
    const Json value = spelled_number((*this)[key]);
    if (value.is_null()) refuse(key);
    return value.get<double>();
}

bool Settings::flag(std::string_view key) const {
    const Json& value = (*this)[key];
    return value.is_boolean() ? value.get<bool>() : integer(key, 0) != 0;
}

std::string Settings::text(std::string_view key, std::optional<std::string_view> fallback) const {
    if (!has(key) && fallback) return std::string(*fallback);
    if (!(*this)[key].is_string()) refuse(key);
    return (*this)[key].get<std::string>();
}

bool Settings::is_start(std::string_view key, bool fallback) const {
    const std::string place = text(key, fallback ? "start" : "end");
    if (place != "start" && place != "end") refuse(key);
    return place == "start";
}

std::string extension_name(const Json& extension, std::string_view what) {
    const Json& name = extension.is_object() ? member(extension, "name") : extension;
    if (!name.is_string()) fail(Fault::damaged, what, " has no name: ", excerpt(extension));
    return name.get<std::string>();
}

}  // namespace h5zarr
