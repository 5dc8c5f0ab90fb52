// Reads values from metadata as real writers spell them: 10, 10.0 and "10" are one number.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "base/shape.hpp"

namespace h5zarr {

inline constexpr std::string_view numcodecs_prefix = "numcodecs.";

/// The number that a value spells, as a JSON number; null where it spells none.
Json spelled_number(const Json& value);
std::optional<std::int64_t> whole_number(const Json& value);

/// A length of at least `least`, and a list of them. `what` names the value in a message.
Index parse_length(const Json& value, std::string_view what, Index least);
Shape parse_lengths(const Json& list, std::string_view what, Index least);

/// The configuration of a codec, type or grid. A setting that is absent or null takes its fallback; with none, or
/// with a value of the wrong kind, the call throws.
class Settings {
public:
    explicit Settings(const Json& configuration) : json_(configuration) {}

    [[nodiscard]] const Json& json() const { return json_; }
    [[nodiscard]] const Json& operator[](std::string_view key) const { return member(json_, key); }
    [[nodiscard]] bool has(std::string_view key) const { return !(*this)[key].is_null(); }

    [[nodiscard]] std::int64_t integer(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
    /// For a setting that only tunes the encoder, and so is no reason to refuse an array.
    [[nodiscard]] int clamped(std::string_view key, int fallback, int least, int most) const;
    [[nodiscard]] double number(std::string_view key, std::optional<double> fallback = {}) const;
    [[nodiscard]] bool flag(std::string_view key) const;
    [[nodiscard]] std::string text(std::string_view key, std::optional<std::string_view> fallback = {}) const;
    /// Whether a setting that is "start" or "end" is the former.
    [[nodiscard]] bool is_start(std::string_view key, bool fallback) const;

    [[noreturn]] void refuse(std::string_view key) const;

private:
    const Json& json_;
};

/// The name of a v3 extension, which is written as a name or as an object with one.
std::string extension_name(const Json& extension, std::string_view what);

}  // namespace h5zarr
