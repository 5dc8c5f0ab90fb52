// A dimension wants the name of its first scale, or else its label. xarray refuses a group in which one name has two
// lengths, so within a group each name goes to one length: that of another tool's array, else of the scale itself,
// else of the first dataset that wants it. The note keeps what each dimension wants, and what it was named.
#include <algorithm>

#include "mapping/note.hpp"
#include "mirror/attributes.hpp"
#include "mirror/dimensions.hpp"
#include "mirror/load.hpp"

namespace h5zarr {
namespace {

Json attribute_value(Mirror& mirror, Node& node, const char* name) {
    load_attributes(mirror, node);
    const auto attribute = node.attributes.contains(name) ? read_attribute(mirror, node, name) : std::nullopt;
    return attribute ? attribute->value : Json();
}

const Json& item_at(const Json& list, std::size_t at) {
    return list.is_array() && at < list.size() ? list[at] : member(list, "");
}

Node* referenced(Mirror& mirror, const Json& id) {
    return id.is_string() ? find_by_id(mirror, id.get<std::string>()) : nullptr;
}

Json name_as_scale(const Node* scale) {
    if (scale == nullptr || scale->home() == nullptr) return {};
    const Json name = text_to_json(scale->home()->name);
    return name.is_string() ? name : Json(scale->home()->key);
}

/// The name that each dimension wants; null for none.
Json wanted_names(Mirror& mirror, Node& node) {
    const Json scales = attribute_value(mirror, node, "DIMENSION_LIST");
    const Json labels = attribute_value(mirror, node, labels_attribute);
    const bool prefers_labels = node.dataset->has_foreign_names && node.attributes.changed.contains(labels_attribute);
    Json wanted = Json::array();
    for (std::size_t dim = 0; dim < node.dataset->extent.shape.size(); ++dim) {
        const Json scale = name_as_scale(referenced(mirror, item_at(item_at(scales, dim), 0)));
        const Json& label = item_at(labels, dim);
        const bool has_label = label.is_string() && !label.get_ref<const std::string&>().empty();
        wanted.push_back(has_label && (prefers_labels || scale.is_null()) ? label : scale);
    }
    if (wanted.empty() || attribute_value(mirror, node, "CLASS") != "DIMENSION_SCALE") return wanted;
    // Under its own name, netCDF's dimension-only scale would be a coordinate that is all zeros.
    if (!is_dimension_only_name(attribute_value(mirror, node, "NAME"))) wanted[0] = name_as_scale(&node);
    return wanted;
}

const Json& wanted_by(const Node& node) { return member(member(node.note, "dimensions"), "wanted"); }

/// The id by which the note of a scale, or of a dataset that has one, is told from its copies on other arrays.
Json id_to_record(File& file, Node& node) {
    if (!node.attributes.is_loaded) return member(member(node.note, "dimensions"), "id");
    return node.attributes.contains("DIMENSION_LIST") || node.attributes.contains("CLASS") ? Json(file.id_of(node))
                                                                                           : Json();
}

void assign_names(File& file, Node& node, const Json& wanted, const DimensionNames& names) {
    Json record;
    if (std::ranges::any_of(wanted, [](const Json& name) { return name.is_string(); })) {
        record = {{"wanted", wanted}, {"named", Json::array()}};
        for (const auto& name : names) record["named"].push_back(name ? Json(*name) : Json());
    }
    if (const Json id = record.is_null() ? Json() : id_to_record(file, node); !id.is_null()) record["id"] = id;
    if (record != member(node.note, "dimensions")) {
        node.note["dimensions"] = node.note_changes["dimensions"] = record;
        file.unsaved.mark_metadata(node);
    }
    if (std::exchange(node.dataset->metadata.dimension_names, names) == names) return;
    node.dataset->has_unsaved_names = true;
    file.unsaved.mark_metadata(node);
}

class Namer {
public:
    explicit Namer(Mirror& mirror) : mirror_(mirror) {}

    void reconsider(Node& node) {
        node.dataset->has_changed_dimensions = false;
        if (node.home() == nullptr || !node.is_stored() || node.failure || !seen_.insert(&node).second) return;
        const Json wanted = wanted_names(mirror_, node);
        if (node.dataset->has_foreign_names) return rename_foreign(node, wanted);
        const bool has_wishes = std::ranges::any_of(wanted, [](const Json& name) { return name.is_string(); });
        if (has_wishes || !wanted_by(node).is_null()) groups_.insert(node.home()->parent);
        wishes_[&node] = wanted;
        if (!has_wishes) settle(node, {});
        // A scale may have moved, and its users follow its name.
        for (const Json& use : attribute_value(mirror_, node, "REFERENCE_LIST")) {
            Node* user = referenced(mirror_, member(use, "dataset"));
            if (user != nullptr && user->dataset) reconsider(*user);
        }
    }

    void finish() {
        for (Node* group : groups_) settle_group(*group);
    }

private:
    const Json& wishes_of(const Node& node) const {
        const auto found = wishes_.find(&node);
        return found == wishes_.end() ? wanted_by(node) : found->second;
    }

    void rename_foreign(Node& node, const Json& wanted) {
        if (std::ranges::none_of(node.attributes.changed, names_dimensions)) return;
        DimensionNames names = node.dataset->metadata.dimension_names;
        if (names.empty()) names = default_names(node.home()->key, wanted.size());
        for (std::size_t dim = 0; dim < wanted.size(); ++dim) {
            if (wanted[dim].is_string()) names.at(dim) = wanted[dim].get<std::string>();
        }
        assign_names(mirror_.file, node, wanted, names);
    }

    void settle(Node& node, const std::map<std::string, Index>& lengths) {
        const Json wanted = wishes_of(node);
        DimensionNames names = default_names(node.home()->key, node.dataset->metadata.shape.size());
        for (std::size_t dim = 0; dim < node.dataset->extent.shape.size(); ++dim) {
            const Json& wish = item_at(wanted, dim);
            const auto granted = wish.is_string() ? lengths.find(wish.get<std::string>()) : lengths.end();
            if (granted != lengths.end() && granted->second == node.dataset->extent.shape[dim])
                names[dim] = granted->first;
        }
        assign_names(mirror_.file, node, wanted, names);
    }

    void settle_group(Node& group) {
        try_completing(mirror_, group);
        std::vector<Node*> datasets;
        for (const auto& [name, link] : group.links()) {
            Node* node = link.target;
            if (node != nullptr && node->home() == &link && node->dataset && !node->failure) datasets.push_back(node);
        }
        std::ranges::stable_sort(datasets, {}, [&](const Node* node) {
            return std::pair(!node->dataset->has_foreign_names, item_at(wishes_of(*node), 0) != node->home()->name);
        });
        std::map<std::string, Index> lengths;
        for (Node* node : datasets) {
            const Dataset& dataset = *node->dataset;
            for (std::size_t dim = 0; dim < dataset.extent.shape.size(); ++dim) {
                const DimensionNames& names = dataset.metadata.dimension_names;
                const Json& wish = item_at(wishes_of(*node), dim);
                if (dataset.has_foreign_names && dim < names.size() && names[dim]) {
                    lengths.try_emplace(names[dim].value_or(""), dataset.extent.shape[dim]);
                } else if (wish.is_string()) {
                    lengths.try_emplace(wish.get<std::string>(), dataset.extent.shape[dim]);
                }
            }
            if (!dataset.has_foreign_names && !wishes_of(*node).is_null()) settle(*node, lengths);
        }
    }

    Mirror& mirror_;
    std::unordered_set<const Node*> seen_;
    std::unordered_map<const Node*, Json> wishes_;
    std::set<Node*> groups_;
};

}  // namespace

bool names_dimensions(const std::string& attribute) {
    return attribute == "DIMENSION_LIST" || attribute == labels_attribute || attribute == "CLASS" ||
           attribute == "NAME";
}

void update_dimension_names(Mirror& mirror) {
    Namer namer(mirror);
    for (const auto& node : mirror.file.unsaved.metadata.all()) {
        if (node->dataset && node->dataset->has_changed_dimensions) namer.reconsider(*node);
    }
    namer.finish();
}

}  // namespace h5zarr
