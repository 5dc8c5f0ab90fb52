#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace h5zarr {

/// A URL in parts, each as it was written. libcurl's parser is not used, because it refuses what users type in
/// store names: spaces, and the '?', '#' and '%' that are plain characters of an s3: key.
struct Url {
    std::string scheme;  ///< in lower case
    std::string login;   ///< user:password
    std::string host;    ///< with its port
    std::string path;    ///< empty, or starting with a slash
    std::string query;

    /// Nothing where the text does not start with "scheme://".
    static std::optional<Url> parse(std::string_view text);

    /// The scheme, host and port in one spelling: secrets stay within an origin.
    [[nodiscard]] std::string origin() const;
    [[nodiscard]] std::string text() const;
};

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t\r\n");

/// Escapes all but RFC 3986's unreserved characters, which is what SigV4 expects.
std::string percent_encode(std::string_view text);
/// The same, but slashes stay.
std::string encode_path(std::string_view path);
std::string percent_decode(std::string_view text);

}  // namespace h5zarr
