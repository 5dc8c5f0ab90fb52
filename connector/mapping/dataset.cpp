#include "mapping/dataset.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "codec/shard_index.hpp"
#include "format/nczarr.hpp"
#include "mapping/fit.hpp"
#include "mapping/note.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

Json codec_names(const std::vector<CodecSpec>& codecs) {
    Json names = Json::array();
    for (const CodecSpec& codec : codecs) names.push_back(codec.name);
    return names;
}

bool is_nczarr_scalar(const Document& document) {
    const Json& record = nczarr_record(document);
    return member(record, "scalar") == 1 || member(record, "storage") == "scalar";
}

void adopt_fill_bytes(ArrayMetadata& metadata, const Json& base64) {
    const std::string fill = from_base64(base64.get<std::string>());
    const auto spell = [&](const std::string& bytes) { return fill_to_json(metadata.type, bytes, metadata.format); };
    if (fill.size() == metadata.type.size && spell(fill) == spell(metadata.fill)) metadata.fill = fill;
}

void adopt_hidden_fill(DatasetMapping& mapping, const Json& record) {
    const ArrayMetadata& metadata = mapping.metadata;
    if (metadata.format != 2 || metadata.type.kind > Kind::complex || !metadata.has_zero_fill()) return;
    if (record.at("dtype") != numpy_type_to_json(metadata.type)) return;
    mapping.hidden_fill = fill_from_json(metadata.type, record.at("value"), 3);
}

/// HDF5 keeps several copies of a fill value for each dataset that is opened, so a vast one is never reported.
void limit_fill_value(DatasetMapping& mapping) {
    constexpr Index max_fill_bytes = 1 << 20;
    if (mapping.creation.fill != H5D_FILL_VALUE_USER_DEFINED) return;
    Json value;
    if (mapping.storage.encoding == Storage::Encoding::json)
        interprets([&] { value = parse_json(mapping.metadata.fill); });
    if (std::max<Index>(decoded_bytes(mapping.type, value, {}), mapping.metadata.type.size) <= max_fill_bytes) return;
    if (!mapping.metadata.has_zero_fill())
        fail(Fault::unsupported, "an element of over 1 MiB must have a fill value of zeros");
    mapping.creation.fill = H5D_FILL_VALUE_DEFAULT;
}

/// Takes from a note the layout and limits, as far as another tool's changes have left them true.
void adopt_layout(DatasetMapping& mapping, const Json& note) {
    Creation creation = Creation::from_json(note.at("creation"));
    Extent extent{mapping.metadata.shape, limits_from_json(member(note, "max_shape"))};
    if (member(note, "shape") == "null" && extent.shape == Shape{0}) extent = {{}, {}, true};
    if (extent.max_shape.size() != extent.shape.size()) fail(Fault::damaged, "the rank has changed");
    if (creation.layout == H5D_CHUNKED && extent.shape.empty()) fail(Fault::damaged, "a scalar has no chunks");
    if (creation.layout != H5D_CHUNKED && creation.external.empty() && extent.max_shape != extent.shape) {
        fail(Fault::damaged, "the shape has changed");
    }
    for (std::size_t dim = 0; dim < extent.shape.size(); ++dim) {
        if (extent.shape[dim] > extent.max_shape[dim]) extent.max_shape[dim] = H5S_UNLIMITED;
    }
    Json written = member(note, "codecs");
    // The first codec changes when text becomes bytes.
    if (mapping.storage.type.kind == Kind::bytes)
        std::replace(written.begin(), written.end(), Json("vlen-utf8"), Json("vlen-bytes"));
    mapping.infers_filters = written != codec_names(mapping.chunk_codecs());
    if (mapping.infers_filters) creation.filters.clear();
    mapping.creation = std::move(creation);
    mapping.extent = std::move(extent);
}

}  // namespace

DatasetMapping DatasetMapping::for_new(hid_t dataset, hid_t dcpl, int format, const Options& options) {
    DatasetMapping mapping;
    mapping.has_changed = true;
    mapping.has_document = false;
    mapping.type = Type::of(Hid(H5Dget_type(dataset)));
    mapping.storage = Storage::of(mapping.type);
    mapping.extent = Extent::of(Hid(H5Dget_space(dataset)));
    mapping.creation = Creation::of(dcpl, Hid(H5Dget_create_plist(dataset)));

    ArrayMetadata& metadata = mapping.metadata;
    const std::size_t element_size = mapping.storage.type.size;
    metadata.format = format;
    metadata.shape = mapping.extent.is_null ? Shape{0} : mapping.extent.shape;
    metadata.chunk_shape = choose_chunks(metadata.shape, element_size);
    if (mapping.creation.layout == H5D_CHUNKED) {
        check(H5Pget_chunk(dcpl, static_cast<int>(metadata.shape.size()), metadata.chunk_shape.data()));
    }
    metadata.type = mapping.storage.type;
    metadata.fill = compact_fill(metadata.type, {});
    if (format == 2) metadata.keys = {false, '.'};

    metadata.codecs = codecs_for(mapping.creation.filters, element_size, format);
    if (mapping.creation.filters.empty()) {
        if (auto codec = compressor_from_option(options.compress, element_size)) metadata.codecs = {std::move(*codec)};
    }
    metadata.codecs.insert(metadata.codecs.begin(), serializer_for(metadata.type));
    if (options.shard_bytes > 0 && format == 3 && !mapping.extent.shape.empty()) {
        apply_sharding(metadata, mapping.extent.max_shape, options.shard_bytes);
    }
    return mapping;
}

DatasetMapping DatasetMapping::for_stored(const Document& document, const Json& note, bool writable) {
    DatasetMapping mapping;
    mapping.metadata = parse_array(document);
    const ArrayMetadata& metadata = mapping.metadata;
    mapping.is_foreign = !note.contains("type") || !fits([&] {
        mapping.type = Type::of(make_type(note["type"]));
        mapping.storage = Storage::of(mapping.type);
        if (mapping.type.is_variable_text && metadata.type.kind == Kind::bytes) mapping.storage.type = metadata.type;
        if (mapping.storage.type != metadata.type) fail(Fault::damaged, "the type has changed");
        mapping.named_type = note.value("named_type", "");
    });
    if (mapping.is_foreign) {
        Appearance appearance = appearance_of(metadata.type);
        mapping.type = Type::of(make_type(appearance.description));
        mapping.storage = std::move(appearance.storage);
    }
    if (mapping.is_foreign || !fits([&] { adopt_layout(mapping, note); })) {
        const Shape shape = metadata.shape == Shape{1} && is_nczarr_scalar(document) ? Shape{} : metadata.shape;
        mapping.extent = {shape, writable ? Shape(shape.size(), H5S_UNLIMITED) : shape};
        mapping.creation.layout = shape.empty() ? H5D_CONTIGUOUS : H5D_CHUNKED;
        mapping.infers_filters = !shape.empty();
    }
    if (note.contains("fill_bytes")) fits([&] { adopt_fill_bytes(mapping.metadata, note["fill_bytes"]); });
    if (note.contains("hidden_fill")) fits([&] { adopt_hidden_fill(mapping, note["hidden_fill"]); });
    if (!metadata.has_zero_fill() || !mapping.hidden_fill.empty()) mapping.creation.fill = H5D_FILL_VALUE_USER_DEFINED;
    limit_fill_value(mapping);
    mapping.is_dimension_only = std::ranges::any_of(member(note, "attributes"), [](const Json& entry) {
        return member(entry, "name") == "NAME" && is_dimension_only_name(member(entry, "value"));
    });
    mapping.is_in_nczarr = nczarr_record(document).is_object();
    checked_product(volume(metadata.shape), mapping.type.size);
    return mapping;
}

DatasetMapping DatasetMapping::placeholder(const Shape& shape) {
    DatasetMapping mapping;
    mapping.type = Type::of(make_type({{"class", "opaque"}, {"size", 1}, {"tag", "unreadable Zarr array"}}));
    mapping.extent = {shape, shape};
    mapping.creation.layout = H5D_CONTIGUOUS;
    mapping.is_foreign = true;
    return mapping;
}

Document DatasetMapping::make_document(Json note) {
    const bool has_binary_fill = metadata.type.kind == Kind::text && !is_utf8(metadata.fill);
    const std::string binary_fill = has_binary_fill ? std::exchange(metadata.fill, {}) : "";
    metadata.fill = compact_fill(metadata.type, metadata.fill);
    metadata.fill_is_null = metadata.format == 2 && metadata.has_zero_fill();
    Document made = array_document(metadata);
    if (has_binary_fill) {
        retype_as_bytes(made);
        storage.type.kind = Kind::bytes;
        metadata.fill = binary_fill;
        made.metadata["fill_value"] = fill_to_json(storage.type, binary_fill, metadata.format);
    }
    const std::string fill = std::exchange(metadata, parse_array(made)).fill;
    // v2 has one spelling for every NaN.
    if (std::exchange(metadata.fill, fill) != fill) note["fill_bytes"] = to_base64(fill);
    note["type"] = type.description;
    note["creation"] = creation.to_json();
    if (extent.is_null) note["shape"] = "null";
    if (!extent.shape.empty()) note["max_shape"] = limits_to_json(extent.max_shape);
    if (!named_type.empty()) note["named_type"] = named_type;
    note["codecs"] = codec_names(chunk_codecs());
    write_note(made.attributes, std::move(note));
    has_document = true;
    return made;
}

std::string DatasetMapping::fill_value() const {
    std::string fill = hidden_fill.empty() ? metadata.fill : hidden_fill;
    if (!metadata.type.is_variable()) fill.resize(metadata.type.size);
    return fill;
}

Shape DatasetMapping::chunk_shape() const {
    const auto sharding = outer_sharding(metadata.codecs);
    return sharding ? sharding->chunk_shape : metadata.chunk_shape;
}

std::vector<CodecSpec> DatasetMapping::chunk_codecs() const {
    const auto sharding = outer_sharding(metadata.codecs);
    return sharding ? sharding->codecs : metadata.codecs;
}

bool is_dimension_only_name(const Json& name) {
    return name.is_string() && name.get_ref<const std::string&>().starts_with(dimension_only_name);
}

DimensionNames default_names(const std::string& key, std::size_t rank) {
    DimensionNames names;
    for (std::size_t dim = 0; dim < rank; ++dim) names.emplace_back(concat(key, "_dim", dim));
    return names;
}

Filters DatasetMapping::filters() const {
    if (!infers_filters || creation.layout != H5D_CHUNKED) return creation.filters;
    return filters_for(chunk_codecs(), type.size);
}

}  // namespace h5zarr
