#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "codec/chain.hpp"
#include "codec/numpy_type.hpp"

namespace h5zarr::testing {

/// A chain from the items of a v3 list of codecs, for a NumPy type.
inline CodecChain chain_of(const std::string& codecs, const char* dtype, Shape shape, std::string fill = "") {
    return {parse_codec_list(parse_json("[" + codecs + "]")),
            {parse_numpy_type(dtype), std::move(shape), std::move(fill)}};
}

inline std::string codec_text(const std::string& name, const std::string& settings = "") {
    return R"({"name":")" + name + R"(","configuration":{)" + settings + "}}";
}

inline std::string encoded_by(const CodecChain& chain, std::string_view elements) {
    return std::string(text_of(chain.encode(bytes_of(elements)).view()));
}

inline std::string decoded_by(const CodecChain& chain, std::string_view encoded, std::size_t size) {
    Buffer elements(size);
    chain.decode(Buffer::copy_of(bytes_of(encoded)).view(), elements.span());
    return std::string(text_of(elements.view()));
}

template <class T>
std::string elements_of(const std::vector<T>& values) {
    return std::string(text_of(std::as_bytes(std::span(values))));
}

}  // namespace h5zarr::testing
