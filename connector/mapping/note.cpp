#include "mapping/note.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace h5zarr {
namespace {

constexpr int note_version = 1;
constexpr std::string_view escape_prefix = "_hdf5-";
constexpr std::string_view unlinked_prefix = "_hdf5-unlinked.";  // no escaped name has a period
constexpr std::size_t max_key_bytes = 255;
constexpr std::size_t cut_key_bytes = 200;

std::string hex_digits(std::uint64_t value, int digits) {
    std::string text;
    while (digits-- > 0) text += "0123456789abcdef"[(value >> (4 * digits)) & 15];
    return text;
}

std::uint64_t fnv1a(const std::string& bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
    return hash;
}

bool is_document_name(const std::string& name) {
    return name == "zarr.json" || name == ".zarray" || name == ".zgroup" || name == ".zattrs" || name == ".zmetadata";
}

/// Names that a store, a file system, a web server or NCZarr uses for itself, or leaves out of a listing.
bool is_claimed_name(const std::string& name) {
    constexpr auto prefixes = std::to_array<std::string_view>(
        {".h5zarr", "_h5zarr_", ".ncz", ".ht", ".DAV", ".nfs", ".fuse_hidden", ".DS_Store", "__MACOSX"});
    const bool is_lost_in_xml = name.find_first_not_of(' ') == std::string::npos ||
                                name.find("\uFFFE") != std::string::npos || name.find("\uFFFF") != std::string::npos;
    return is_lost_in_xml ||
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_ours(const std::string& name) { return name == reserved_name || name.starts_with(escape_prefix); }

Json parse_note(std::string_view text) {
    if (text.empty()) return {};
    Json note;
    try {
        note = parse_json(text);
    } catch (const Error&) {
        return {};
    }
    const Json& version = member(note, "version");
    if (!version.is_number()) return {};
    if (version > note_version) {
        fail(Fault::unsupported, "its _hdf5 attribute has format version ", version.dump(), ", but this h5zarr reads ",
             note_version, ": upgrade h5zarr");
    }
    return note;
}

std::string_view note_text(const Json& attributes) {
    const Json& text = member(attributes, reserved_name);
    return text.is_string() ? text.get_ref<const std::string&>() : std::string_view();
}

}  // namespace

Json read_note(const Json& attributes) { return parse_note(note_text(attributes)); }

Json read_note_to_load(const Json& attributes, const Store& store) {
    if (store.is_remote()) return read_note(attributes);
    return parse_note(without_strings_in(note_text(attributes), "members"));
}

void write_note(Json& attributes, Json note) {
    note["version"] = note_version;
    attributes[reserved_name] = dump_json(note);
}

Json text_to_json(std::string_view bytes) { return is_utf8(bytes) ? Json(bytes) : Json{{"base64", to_base64(bytes)}}; }

std::string text_from_json(const Json& value) {
    if (value.is_string()) return surrogates_to_bytes(value.get_ref<const std::string&>());
    if (value.size() != 1 || !member(value, "base64").is_string()) fail(Fault::damaged, "a value is not text");
    return from_base64(value["base64"].get_ref<const std::string&>());
}

bool is_possible_key(const std::string& name) {
    return name.size() <= max_key_bytes && name != ".." && !is_document_name(name) && !is_ours(name) && is_utf8(name);
}

std::string escape_name(const std::string& name) {
    std::string key(escape_prefix);
    for (const char c : name) {
        const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
        key += plain ? std::string(1, c) : '-' + hex_digits(static_cast<unsigned char>(c), 2);
    }
    return key;
}

std::string member_key(const std::string& name, int format) {
    const bool awkward = std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == '\\' || c == 0x7f; });
    const bool forbidden = name.find_first_not_of('.') == std::string::npos || (format == 3 && name.starts_with("__"));
    if (is_possible_key(name) && !awkward && !forbidden && !is_claimed_name(name)) return name;
    const std::string key = escape_name(name);
    return key.size() <= max_key_bytes ? key : key.substr(0, cut_key_bytes) + "--" + hex_digits(fnv1a(name), 16);
}

std::string attribute_key(const std::string& name) {
    const bool plain = !name.empty() && name.find('\0') == std::string::npos && !is_ours(name) && is_utf8(name);
    return plain && name != "_ARRAY_DIMENSIONS" ? name : escape_name(name);
}

std::string name_of_key(const std::string& key) {
    if (!key.starts_with(escape_prefix)) return key;
    std::string name;
    for (std::size_t at = escape_prefix.size(); at < key.size(); ++at) {
        unsigned char byte = key[at];
        if (byte == '-') {
            if (at + 2 >= key.size()) return key;
            std::from_chars(&key[at + 1], &key[at + 3], byte, 16);
            at += 2;
        }
        name += static_cast<char>(byte);
    }
    const bool valid = !name.empty() && name.find('\0') == std::string::npos && escape_name(name) == key;
    return valid ? name : key;
}

bool is_cut_key(const std::string& key) {
    return key.starts_with(escape_prefix) && key.size() > cut_key_bytes && key.substr(cut_key_bytes, 2) == "--";
}

std::string unlinked_key(const std::string& id) { return concat(unlinked_prefix, id); }

bool is_unlinked_key(const std::string& key) { return key.starts_with(unlinked_prefix); }

// Drawn from the system each time: a seeded generator would repeat itself in a forked child.
std::string random_id() {
    static auto* const source = new std::random_device();
    return hex_digits((*source)(), 8) + hex_digits((*source)(), 8);
}

}  // namespace h5zarr
