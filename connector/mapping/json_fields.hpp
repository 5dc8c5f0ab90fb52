#pragma once

// The spellings that notes, type descriptions and values share.

#include <string>

#include "base/json.hpp"

namespace h5zarr {

/// Any bytes as JSON: a string if they are UTF-8, else {"base64": ...}.
Json text_to_json(std::string_view bytes);
std::string text_from_json(const Json& value);

/// The words for one of HDF5's small enumerations, each at the index of its value.
using Words = std::initializer_list<const char*>;
const char* word_for(int value, Words words);
/// Throws Fault::damaged on an unknown word.
int index_of_word(const Json& word, Words words);

template <class Enum>
void read_word(const Json& word, Words words, Enum& value) {
    value = static_cast<Enum>(index_of_word(word, words));
}

}  // namespace h5zarr
