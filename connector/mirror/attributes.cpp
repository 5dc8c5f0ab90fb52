#include "mirror/attributes.hpp"

#include <algorithm>

#include "mapping/fit.hpp"
#include "mapping/note.hpp"
#include "mirror/dimensions.hpp"
#include "mirror/load.hpp"
#include "mirror/references.hpp"

namespace h5zarr {
namespace {

constexpr Index max_attribute_bytes = Index{1} << 30;

}  // namespace

void add_attribute(Mirror& mirror, Node& node, hid_t object, const Attribute& attribute, ReferenceCodec& references) {
    const Hid type_id = make_type(attribute.type);
    const Type type = Type::of(type_id);
    const Extent& extent = attribute.extent;
    if (checked_product(extent.size(), type.size) > max_attribute_bytes) {
        fail(Fault::unsupported, "the attribute ", attribute.name, " is larger than 1 GiB");
    }
    // The value's shape is checked before memory is taken for it.
    if (!extent.is_null) unnest(attribute.value, extent.shape, [](Index, const Json&) {});
    Elements elements(type_id, extent.size());
    if (!extent.is_null) {
        ValueCodec codec(references, H5P_DEFAULT);
        unnest(attribute.value, extent.shape, [&](Index at, const Json& item) {
            if (type.is_plain()) return plain_from_json(item, type, elements.at(at));
            codec.decode(item, type, type, elements.at(at));
        });
    }

    Hid named;
    if (const Node* committed = find_named_type(mirror, attribute.named_type)) named = mirror.open(*committed);
    const bool is_named = named.is_open() && check(H5Tequal(named, type_id)) > 0;
    const Hid list(H5Pcreate(H5P_ATTRIBUTE_CREATE));
    if (attribute.has_utf8_name) check(H5Pset_char_encoding(list, H5T_CSET_UTF8));
    const Hid made(
        H5Acreate2(object, attribute.name.c_str(), is_named ? named : type_id, extent.make_space(), list, H5P_DEFAULT));
    node.attribute_names.push_back(attribute.name);
    if (extent.size() > 0) check(H5Awrite(made, type_id, elements.at(0)));
}

void load_attributes(Mirror& mirror, Node& node) {
    if (node.has_loaded_attributes) return;
    const Json& entries = member(node.note, "attributes");
    if (entries.empty() && node.stored_attributes.empty() && !(node.dataset && node.dataset->has_foreign_names)) {
        node.has_loaded_attributes = true;
        return;
    }
    const Hid object = mirror.open(node);
    StoreReferences references(mirror);
    // After a failure of the store, an earlier attempt has loaded some.
    std::set<std::string> loaded(node.attribute_names.begin(), node.attribute_names.end());
    const bool skips_dimensions = has_stale_dimensions(mirror.file, node);
    for (const Json& entry : entries) {
        fits([&] {
            const auto attribute = noted_attribute(entry, node.stored_attributes);
            if (!attribute || loaded.contains(attribute->name)) return;
            if (skips_dimensions && is_bookkeeping(*attribute)) {
                node.changed_attributes.insert(attribute->name);  // it goes when the node is next saved
                return;
            }
            add_attribute(mirror, node, object, *attribute, references);
            loaded.insert(attribute->name);
        });
    }
    const auto is_loaded = [&](const std::string& name) { return loaded.contains(name); };
    const Json plain = node.stored_attributes.is_object() ? node.stored_attributes : Json::object();
    for (const Attribute& attribute : plain_attributes(plain, attribute_owner(mirror.file, node), is_loaded)) {
        add_attribute(mirror, node, object, attribute, references);
    }
    add_implied_attributes(mirror, node, object);
    node.stored_attributes = {};
    if (node.note.is_object()) node.note.erase("attributes");
    node.has_loaded_attributes = true;
}

void unload_attributes(Mirror& mirror, Node& node) {
    for (; !node.attribute_names.empty(); node.attribute_names.pop_back()) {
        check(H5Adelete(mirror.open(node), node.attribute_names.back().c_str()));
    }
    node.changed_attributes.clear();
    node.has_loaded_attributes = node.shows_implied_labels = false;
}

std::optional<Attribute> read_attribute(Mirror& mirror, const Node& node, const std::string& name) {
    const Hid object = mirror.open(node);
    if (check(H5Aexists(object, name.c_str())) == 0) return std::nullopt;
    const Hid id(H5Aopen(object, name.c_str(), H5P_DEFAULT));
    const Hid type_id(H5Aget_type(id));
    const Type type = Type::of(type_id);
    H5A_info_t info{};
    check(H5Aget_info(id, &info));
    Attribute attribute{name, type.description, Extent::of(Hid(H5Aget_space(id)))};
    attribute.has_utf8_name = info.cset == H5T_CSET_UTF8;
    attribute.named_type = named_type_id(mirror.file, type_id);
    if (attribute.extent.is_null) return attribute;

    Elements elements(type_id, attribute.extent.size());
    check(H5Aread(id, type_id, elements.at(0)));
    StoreReferences references(mirror);
    ValueCodec codec(references, H5P_DEFAULT);
    attribute.value = nest(attribute.extent.shape, [&](Index at) {
        Json value;
        codec.encode(type, type, elements.at(at), value);
        return value;
    });
    return attribute;
}

AttributeOwner attribute_owner(const File& file, const Node& node) {
    AttributeOwner owner{file.format()};
    if (node.dataset && !node.failure) {
        owner.array = &node.dataset->metadata;
        owner.is_foreign = node.dataset->is_foreign;
    }
    owner.is_netcdf = file.root->has_attribute("_NCProperties") || node.has_attribute("_Netcdf4Coordinates") ||
                      node.has_attribute("_Netcdf4Dimid");
    return owner;
}

void mark_attribute_changed(File& file, Node& node, const std::string& name) {
    node.changed_attributes.insert(name);
    if (name == labels_attribute) node.shows_implied_labels = false;
    if (node.dataset && names_dimensions(name)) node.has_changed_dimensions = true;
    file.mark_unsaved(node);
}

std::string named_type_id(File& file, hid_t type) {
    if (check(H5Tcommitted(type)) == 0) return "";
    H5O_info2_t info{};
    check(H5Oget_info3(type, &info, H5O_INFO_BASIC));
    const auto found = file.by_address.find(address_of(info.token));
    return info.fileno == file.fileno && found != file.by_address.end() ? file.id_of(*found->second) : "";
}

}  // namespace h5zarr
