#include "mapping/json_fields.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace h5zarr {

Json text_to_json(std::string_view bytes) { return is_utf8(bytes) ? Json(bytes) : Json{{"base64", to_base64(bytes)}}; }

std::string text_from_json(const Json& value) {
    if (value.is_string()) return surrogates_to_bytes(value.get_ref<const std::string&>());
    if (value.size() != 1 || !member(value, "base64").is_string()) fail(Fault::damaged, "a value is not text");
    return from_base64(value["base64"].get_ref<const std::string&>());
}

const char* word_for(int value, Words words) {
    if (value < 0 || value >= std::ssize(words)) fail(Fault::unsupported, "HDF5 gave the unknown setting ", value);
    return words.begin()[value];
}

int index_of_word(const Json& word, Words words) {
    const auto* text = word.get_ptr<const std::string*>();
    const auto* found = text == nullptr ? words.end() : std::ranges::find(words, std::string_view(*text));
    if (found == words.end()) fail(Fault::damaged, "unknown word ", word.dump());
    return static_cast<int>(found - words.begin());
}

}  // namespace h5zarr
