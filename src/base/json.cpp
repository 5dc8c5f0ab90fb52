// Python's json module, and so zarr-python, writes NaN and Infinity bare, which JSON forbids. Before parsing, each
// such word becomes `null`, and a list says what every null of the text stands for, in order.
#include "base/json.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace h5zarr {
namespace {

struct StrictJson {
    std::string text;
    std::vector<Json> nulls;
};

/// Where the string that opens at `quote` ends.
std::size_t end_of_string(std::string_view text, std::size_t quote) {
    std::size_t at = quote + 1;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    return std::min(at + 1, text.size());
}

StrictJson without_bare_words(std::string_view text) {
    using Limits = std::numeric_limits<double>;
    static constexpr std::array<std::pair<std::string_view, double>, 3> words{
        {{"NaN", Limits::quiet_NaN()}, {"Infinity", Limits::infinity()}, {"-Infinity", -Limits::infinity()}}};
    StrictJson strict;
    std::size_t copied = 0;
    for (std::size_t at = 0; at < text.size();) {
        const char letter = text[at];
        if (letter == '"') {
            at = end_of_string(text, at);
            continue;
        }
        if (letter == 'n') strict.nulls.emplace_back();
        std::size_t length = 1;
        for (const auto& [word, number] : words) {
            if (letter != word.front() || !text.substr(at).starts_with(word)) continue;
            strict.text.append(text.substr(copied, at - copied)).append("null");
            strict.nulls.emplace_back(number);
            length = word.size();
            copied = at + length;
        }
        at += length;
    }
    strict.text.append(text.substr(copied));
    return strict;
}

/// Builds a value from the events of nlohmann's parser.
class JsonBuilder {
public:
    JsonBuilder(Json& root, const std::vector<Json>& nulls) : next_(&root), nulls_(nulls) {}

    bool null() { return add(nulls_.empty() ? Json() : nulls_.at(nulls_seen_++)); }
    bool boolean(bool value) { return add(value); }
    bool number_integer(std::int64_t value) { return add(value); }
    bool number_unsigned(std::uint64_t value) { return add(value); }
    bool number_float(double value, const std::string& /*spelling*/) { return add(value); }
    bool string(std::string& value) { return add(value); }
    static bool binary(Json::binary_t& /*value*/) { return false; }
    bool start_object(std::size_t /*size*/) { return open(Json::object()); }
    bool start_array(std::size_t /*size*/) { return open(Json::array()); }
    bool end_array() { return end_object(); }
    bool end_object() {
        open_.pop_back();
        return true;
    }
    bool key(std::string& name) {
        next_ = &(*open_.back())[name];
        return true;
    }
    static bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) {
        std::string cause = std::string(error.what()).substr(0, 200);
        cause = cause.substr(0, cause.find("; last read"));
        fail(Fault::damaged, "not valid JSON:", cause.substr(cause.find(']') + 1));
    }

private:
    Json& slot() { return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *next_; }
    bool add(Json value) {
        slot() = std::move(value);
        return true;
    }
    bool open(Json container) {
        if (open_.size() == max_json_depth) {
            fail(Fault::unsupported, "JSON is nested more than ", max_json_depth, " levels deep");
        }
        open_.push_back(&(slot() = std::move(container)));
        return true;
    }

    Json* next_;
    std::vector<Json*> open_;
    const std::vector<Json>& nulls_;
    std::size_t nulls_seen_ = 0;
};

void append_json_string(std::string& out, const std::string& text) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(text, is_plain)) {
        out.append(1, '"').append(text).append(1, '"');
    } else {
        out += Json(text).dump();
    }
}

void append_json(std::string& out, const Json& value, int indent, std::size_t depth) {
    const auto new_line = [&](std::size_t level) {
        if (indent >= 0) out.append(1, '\n').append(level * static_cast<std::size_t>(indent), ' ');
    };
    if (value.is_structured() && !value.empty()) {
        out += value.is_object() ? '{' : '[';
        for (auto item = value.begin(); item != value.end(); ++item) {
            if (item != value.begin()) out += ',';
            new_line(depth + 1);
            if (value.is_object()) {
                append_json_string(out, item.key());
                out += indent >= 0 ? ": " : ":";
            }
            append_json(out, *item, indent, depth + 1);
        }
        new_line(depth);
        out += value.is_object() ? '}' : ']';
    } else if (value.is_string()) {
        append_json_string(out, value.get_ref<const std::string&>());
    } else if (value.is_number_unsigned()) {
        out += std::to_string(value.get<std::uint64_t>());
    } else if (value.is_number_float() && std::isnan(value.get<double>())) {
        out += "NaN";
    } else if (value.is_number_float() && std::isinf(value.get<double>())) {
        out += value.get<double>() < 0 ? "-Infinity" : "Infinity";
    } else {
        out += value.dump();
    }
}

}  // namespace

Json parse_json(std::string_view text) {
    const bool has_words =
        text.find("NaN") != std::string_view::npos || text.find("Infinity") != std::string_view::npos;
    const StrictJson strict = has_words ? without_bare_words(text) : StrictJson();
    Json root;
    JsonBuilder builder(root, strict.nulls);
    Json::sax_parse(has_words ? strict.text : text, &builder);
    return root;
}

std::string without_strings_in(std::string_view object, std::string_view name) {
    const std::string opening = concat('"', name, "\":[");
    std::ptrdiff_t depth = 0;
    for (std::size_t at = 0; at < object.size();) {
        const char letter = object[at];
        if (depth == 1 && object.substr(at).starts_with(opening)) {
            const std::size_t first = at + opening.size();
            std::size_t end = first;
            while (end < object.size() && (object[end] == '"' || object[end] == ',')) {
                end = object[end] == '"' ? end_of_string(object, end) : end + 1;
            }
            if (!object.substr(end).starts_with(']')) break;
            return std::string(object.substr(0, first)).append(object.substr(end));
        }
        if (letter == '{' || letter == '[') ++depth;
        if (letter == '}' || letter == ']') --depth;
        at = letter == '"' ? end_of_string(object, at) : at + 1;
    }
    return std::string(object);
}

std::string dump_json(const Json& value, int indent) {
    std::string text;
    try {
        append_json(text, value, indent, 0);
    } catch (const Json::type_error&) {
        fail(Fault::unsupported, "JSON cannot hold text that is not UTF-8");
    }
    return text;
}

const Json& member(const Json& object, std::string_view key) {
    static const Json* const absent = new Json;
    const auto found = object.find(key);
    return found == object.end() ? *absent : *found;
}

std::string excerpt(const Json& value) {
    constexpr std::size_t longest = 100;
    std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
    return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

}  // namespace h5zarr
