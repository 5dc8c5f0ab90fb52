#include "mirror/attributes.hpp"

#include <algorithm>

#include "mapping/malformed.hpp"
#include "mapping/note.hpp"
#include "mirror/attribute_reuse.hpp"
#include "mirror/dimensions.hpp"
#include "mirror/load.hpp"
#include "mirror/references.hpp"

namespace h5zarr {
namespace {

constexpr Index max_attribute_bytes = Index{1} << 30;

/// How far an attribute's memory passes what the size of its JSON would explain. A few bytes can declare a vast type.
Index unexplained_bytes(const Attribute& attribute) {
    constexpr Index usual_ratio = 64;
    if (attribute.type.as<NumberType>() != nullptr) return 0;
    const Index bytes = decoded_bytes(Type::of(make_type(attribute.type)), attribute.value, attribute.extent);
    if (bytes <= usual_ratio * usual_ratio) return 0;
    return bytes - std::min<Index>(bytes, usual_ratio * dump_json(attribute.value).size());
}

/// The unexplained bytes that the attributes of one open store may take.
class PaddingBudget {
public:
    static PaddingBudget& of(const File& file) {
        static auto* const budgets = new std::map<unsigned long, PaddingBudget>();
        std::erase_if(*budgets, [](const auto& budget) { return !open_files().contains(budget.first); });
        return (*budgets)[file.fileno];
    }

    /// False, taking nothing, where too little is left. An attribute that is loaded again counts once.
    bool take(const Node& node, const std::string& name, Index bytes) {
        Index& taken = taken_[{node.address, name}];
        if (bytes > left_ + taken) return false;
        left_ = left_ + taken - bytes;
        taken = bytes;
        return true;
    }

private:
    Index left_ = Index{64} << 20;
    std::map<std::pair<haddr_t, std::string>, Index> taken_;
};

/// False where an entry of the note does not fit, or is too large, so that the plain JSON counts.
bool add_noted(Mirror& mirror, Node& node, hid_t object, const AttributeEntry& entry, ReferenceCodec& references) {
    bool is_added = false;
    try_apply([&] {
        const auto attribute = noted_attribute(entry, node.attributes.stored);
        if (!attribute) return;
        const Index padding = unexplained_bytes(*attribute);
        if (padding > 0 && !PaddingBudget::of(mirror.file).take(node, attribute->name, padding)) return;
        add_attribute(mirror, node, object, *attribute, references);
        is_added = true;
    });
    return is_added;
}

/// Whether an entry ties a dataset to dimensions and scales.
bool is_about_dimensions(const AttributeEntry& entry) {
    return entry.value && !entry.shown && (entry.name == "NAME" || is_bookkeeping(entry.name, *entry.value));
}

/// netCDF 4.8.0 keeps the types of a node's attributes in a key of their own. It infers a type that is not there.
void forget_old_nczarr_type(File& file, const Node& node, const std::string& name) {
    const Json& writer = member(file.hierarchy->root().attributes, "_NCProperties");
    if (!writer.is_string() || writer.get_ref<const std::string&>().find("nczarr=1.") == std::string::npos) return;
    const std::string key = join_key(stored_path(node), ".nczattr");
    file.hierarchy->store().update(key, [&](const std::optional<Buffer>& current) -> std::optional<Buffer> {
        Json table = current ? parse_stored(key, current->view()) : Json();
        if (!member(table, "types").is_object() || table["types"].erase(name) == 0) return std::nullopt;
        return stored_bytes(table);
    });
}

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
    node.attributes.names.push_back(attribute.name);
    if (extent.size() > 0) check(H5Awrite(made, type_id, elements.at(0)));
}

void load_attributes(Mirror& mirror, Node& node) {
    if (node.attributes.is_loaded) return;
    const std::vector<AttributeEntry>& entries = node.note.attributes;
    if (entries.empty() && node.attributes.stored.empty() && !(node.dataset && node.dataset->has_foreign_names)) {
        node.attributes.is_loaded = true;
        return;
    }
    const Hid object = mirror.open(node);
    StoreReferences references(mirror);
    // After a failure of the store, an earlier attempt has loaded some.
    std::set<std::string> loaded(node.attributes.names.begin(), node.attributes.names.end());
    detect_copied_dimensions(mirror, node);
    const bool skips_dimensions = node.dataset && node.dataset->has_stale_dimensions;
    const Json no_attributes = Json::object();
    const Json& plain = node.attributes.stored.is_object() ? node.attributes.stored : no_attributes;
    AttributeOwner owner = attribute_owner(mirror.file, node);
    owner.is_foreign |= skips_dimensions;
    const auto add_plain = [&](const Attribute& attribute) {
        if (loaded.insert(attribute.name).second) add_attribute(mirror, node, object, attribute, references);
    };
    std::set<std::string> noted = loaded;
    for (const AttributeEntry& entry : entries) {
        const std::string& name = entry.name;
        if (!noted.insert(name).second || (skips_dimensions && is_about_dimensions(entry))) continue;
        // An array that has changed its type takes `_FillValue` in the new one.
        const bool is_retyped_fill =
            name == "_FillValue" && owner.array != nullptr && node.dataset->is_foreign && node.note.type.is_present();
        if (entry.type && !is_retyped_fill && add_noted(mirror, node, object, entry, references)) {
            loaded.insert(name);
        } else if (const std::string key = key_of_attribute(plain, name); plain.contains(key)) {
            add_plain(plain_attribute(plain, key, owner));
        } else if (name == "_FillValue") {
            owner.is_foreign = true;  // xarray has moved it into v2's `fill_value`
        }
    }
    const auto is_loaded = [&](const std::string& name) { return loaded.contains(name); };
    for (const Attribute& attribute : plain_attributes(plain, owner, is_loaded)) add_plain(attribute);
    add_implied_attributes(mirror, node, object);
    node.attributes.stored = {};
    node.note.attributes = std::vector<AttributeEntry>();
    node.attributes.is_loaded = true;
}

void unload_attributes(Mirror& mirror, Node& node) {
    for (; !node.attributes.names.empty(); node.attributes.names.pop_back()) {
        delete_attribute(mirror.open(node), node.attributes.names.back());
    }
    node.attributes.changed.clear();
    if (node.dataset) node.dataset->has_stale_dimensions = false;
    node.attributes.is_loaded = node.attributes.shows_implied_labels = false;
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
    owner.is_netcdf = file.tree.root().attributes.contains("_NCProperties") ||
                      node.attributes.contains("_Netcdf4Coordinates") || node.attributes.contains("_Netcdf4Dimid");
    return owner;
}

void mark_attribute_changed(File& file, Node& node, const std::string& name) {
    const bool is_first_change = node.attributes.changed.insert(name).second;
    if (name == labels_attribute) node.attributes.shows_implied_labels = false;
    if (node.dataset && name == "_FillValue") node.dataset->has_changed_mask = true;
    if (node.dataset && names_dimensions(name)) {
        node.dataset->has_changed_dimensions = true;
        // What the program now sees takes the place of the stale entries.
        if (node.dataset->has_stale_dimensions) {
            node.attributes.changed.insert({"DIMENSION_LIST", "REFERENCE_LIST", labels_attribute, "CLASS", "NAME",
                                            "_Netcdf4Dimid", "_Netcdf4Coordinates"});
        }
    }
    file.unsaved.mark_metadata(node);
    if (is_first_change) forget_old_nczarr_type(file, node, name);
}

std::string named_type_id(File& file, hid_t type) {
    if (check(H5Tcommitted(type)) == 0) return "";
    H5O_info2_t info{};
    check(H5Oget_info3(type, &info, H5O_INFO_BASIC));
    Node* const found = file.tree.find(address_of(info.token));
    return info.fileno == file.fileno && found != nullptr ? file.id_of(*found) : "";
}

}  // namespace h5zarr
