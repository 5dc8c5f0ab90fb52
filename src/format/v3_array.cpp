#include <algorithm>

#include "codec/byte_order.hpp"
#include "codec/settings.hpp"
#include "codec/type_name.hpp"
#include "format/versions.hpp"

namespace h5zarr {
namespace {

std::vector<EdgeRun> parse_edges(const Json& list, Index length) {
    constexpr std::string_view what = "chunk_shapes";
    if (!list.is_array()) {
        const Index edge = parse_length(list, what, 1);
        return {{edge, std::max<Index>((length + edge - 1) / edge, 1)}};
    }
    std::vector<EdgeRun> runs;
    Index covered = 0;
    for (const Json& item : list) {
        const bool is_run = item.is_array() && item.size() == 2;
        const EdgeRun run{parse_length(is_run ? item[0] : item, what, 1), is_run ? parse_length(item[1], what, 1) : 1};
        if (__builtin_add_overflow(covered, checked_product(run.length, run.count), &covered)) {
            fail(Fault::unsupported, "the sum of chunk_shapes overflows");
        }
        runs.push_back(run);
    }
    if (covered < length) fail(Fault::damaged, "chunk_shapes covers ", covered, " of a length of ", length);
    return runs.empty() ? std::vector<EdgeRun>(1) : runs;
}

void parse_grid(const Json& grid, ArrayMetadata& array) {
    const std::string name = extension_name(grid, "the chunk grid");
    const Settings settings(member(grid, "configuration"));
    if (name == "regular") {
        array.chunk_shape = parse_chunk_shape(settings["chunk_shape"], array.shape);
        return;
    }
    if (name != "rectilinear") fail(Fault::unsupported, "the chunk grid '", name, "' is not supported");
    if (const std::string kind = settings.text("kind", "inline"); kind != "inline") {
        fail(Fault::unsupported, "the rectilinear chunk grid of kind '", kind, "' is not supported");
    }
    const Json& lists = settings["chunk_shapes"];
    if (!lists.is_array() || lists.size() != array.shape.size()) settings.refuse("chunk_shapes");
    for (std::size_t d = 0; d < lists.size(); ++d) {
        array.edges.push_back(parse_edges(lists[d], array.shape[d]));
        array.chunk_shape.push_back(std::ranges::max(array.edges.back(), {}, &EdgeRun::length).length);
    }
}

Json grid_to_json(const ArrayMetadata& array) {
    if (array.edges.empty()) return {{"name", "regular"}, {"configuration", {{"chunk_shape", array.chunk_shape}}}};
    Json lists = Json::array();
    for (const std::vector<EdgeRun>& runs : array.edges) {
        Json& list = lists.emplace_back(Json::array());
        for (const EdgeRun& run : runs) list.push_back(Json::array({run.length, run.count}));
    }
    return {{"name", "rectilinear"}, {"configuration", {{"kind", "inline"}, {"chunk_shapes", std::move(lists)}}}};
}

KeyEncoding parse_key_encoding(const Json& encoding) {
    if (encoding.is_null()) return {};
    const std::string name = extension_name(encoding, "the chunk key encoding");
    if (name != "default" && name != "v2") {
        fail(Fault::unsupported, "the chunk key encoding '", name, "' is not supported");
    }
    const Settings settings(member(encoding, "configuration"));
    const std::string separator = settings.text("separator", name == "v2" ? "." : "/");
    if (separator != "/" && separator != ".") settings.refuse("separator");
    return {name == "default", separator[0]};
}

/// The byte order of the `bytes` codec, which may lie inside shards.
std::endian stored_order(const Json& codecs) {
    for (const Json& codec : codecs) {
        const Json& name = member(codec, "name");
        const Json& configuration = member(codec, "configuration");
        if (name == "sharding_indexed") return stored_order(member(configuration, "codecs"));
        if ((name == "bytes" || name == "endian") && member(configuration, "endian") == "big") return std::endian::big;
    }
    return std::endian::little;
}

}  // namespace

void parse_v3_array(const Json& metadata, ArrayMetadata& array) {
    refuse_required_extensions(metadata);
    const Json& codecs = member(metadata, "codecs");
    array.codecs = parse_codec_list(codecs);
    array.type = in_order(parse_v3_type(member(metadata, "data_type")), stored_order(codecs));
    array.keys = parse_key_encoding(member(metadata, "chunk_key_encoding"));
    parse_grid(member(metadata, "chunk_grid"), array);
}

Json v3_array_metadata(const ArrayMetadata& array) {
    std::vector<CodecSpec> codecs;
    codecs.reserve(array.codecs.size());
    for (const CodecSpec& codec : array.codecs) {
        if (codec.name == "numcodecs.szip") fail(Fault::unsupported, "Zarr v3 has no codec for szip");
        codecs.push_back(with_all_settings(codec, array.type.size));
    }
    Json metadata = Json::object();
    metadata["node_type"] = "array";
    metadata["data_type"] = v3_type_to_json(array.type);
    metadata["chunk_grid"] = grid_to_json(array);
    metadata["chunk_key_encoding"]["name"] = array.keys.prefixed ? "default" : "v2";
    metadata["chunk_key_encoding"]["configuration"]["separator"] = std::string(1, array.keys.separator);
    metadata["codecs"] = codec_list_to_json(codecs);
    return metadata;
}

}  // namespace h5zarr
