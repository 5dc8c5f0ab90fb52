// A dimension wants the name of its first scale, or else its label. xarray refuses a group in which one name has two
// lengths, so within a group each name goes to one length: that of another tool's array, else of the scale itself,
// else of the first dataset that wants it. The note keeps what each dimension wants, and what it was named.
#include "mirror/dimension_names.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "mirror/attributes.hpp"
#include "mirror/load.hpp"
#include "mirror/load_attributes.hpp"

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

using DimensionName = std::optional<std::string>;

DimensionName name_at(const DimensionNames& names, std::size_t dim) {
    return dim < names.size() ? names[dim] : std::nullopt;
}

bool has_any_name(const DimensionNames& names) {
    return std::ranges::any_of(names, [](const DimensionName& name) { return name.has_value(); });
}

DimensionName name_as_scale(const Node* scale) {
    if (scale == nullptr || scale->home() == nullptr) return std::nullopt;
    return is_utf8(scale->home()->name) ? scale->home()->name : scale->home()->key;
}

/// The name that each dimension wants, if any.
DimensionNames wanted_names(Mirror& mirror, Node& node) {
    const Json scales = attribute_value(mirror, node, "DIMENSION_LIST");
    const Json labels = attribute_value(mirror, node, labels_attribute);
    const bool prefers_labels = node.dataset->has_foreign_names && node.attributes.changed.contains(labels_attribute);
    DimensionNames wanted;
    for (std::size_t dim = 0; dim < node.dataset->extent.shape.size(); ++dim) {
        const DimensionName scale = name_as_scale(referenced(mirror, item_at(item_at(scales, dim), 0)));
        const Json& label = item_at(labels, dim);
        const bool has_label = label.is_string() && !label.get_ref<const std::string&>().empty();
        wanted.push_back(has_label && (prefers_labels || !scale) ? DimensionName(label.get<std::string>()) : scale);
    }
    if (wanted.empty() || attribute_value(mirror, node, "CLASS") != "DIMENSION_SCALE") return wanted;
    // Under its own name, netCDF's dimension-only scale would be a coordinate that is all zeros.
    if (!is_dimension_only_name(attribute_value(mirror, node, "NAME"))) wanted[0] = name_as_scale(&node);
    return wanted;
}

/// The note of a scale, or of a dataset that has one, records the dataset's id. A copy of the note on another array is
/// then recognized by its wrong id.
std::string id_to_record(File& file, Node& node) {
    if (!node.attributes.is_loaded) return node.note.dataset.dimensions.value_or(DimensionRecord()).id;
    return node.attributes.contains("DIMENSION_LIST") || node.attributes.contains("CLASS") ? file.tree.id_of(node) : "";
}

void assign_names(File& file, Node& node, const DimensionNames& wanted, const DimensionNames& names) {
    std::optional<DimensionRecord> record;
    if (has_any_name(wanted)) record = DimensionRecord{wanted, names, id_to_record(file, node)};
    if (record != node.note.dataset.dimensions) {
        node.note.dataset.dimensions = record;
        node.note_changes.dimensions.emplace(record);
        file.unsaved.mark_metadata(node);
    }
    if (std::exchange(node.dataset->metadata.dimension_names, names) == names) return;
    node.dataset->has_unsaved_names = true;
    file.unsaved.mark_metadata(node);
}

class DimensionNamer {
public:
    explicit DimensionNamer(Mirror& mirror) : mirror_(mirror) {}

    void update(Node& node) {
        node.dataset->has_changed_dimensions = false;
        if (node.home() == nullptr || !node.is_stored() || node.failure || !seen_.insert(&node).second) return;
        const DimensionNames wanted = wanted_names(mirror_, node);
        if (node.dataset->has_foreign_names) return rename_foreign(node, wanted);
        if (has_any_name(wanted) || node.note.dataset.dimensions) groups_.insert(node.home()->parent);
        wanted_[&node] = wanted;
        if (!has_any_name(wanted)) name_dataset(node, {});
        // A scale may have moved, and its users follow its name.
        for (const Json& use : attribute_value(mirror_, node, "REFERENCE_LIST")) {
            Node* user = referenced(mirror_, member(use, "dataset"));
            if (user != nullptr && user->dataset) update(*user);
        }
    }

    void finish() {
        for (Node* group : groups_) name_group(*group);
    }

private:
    /// Worked out in this pass, or else from the note.
    [[nodiscard]] DimensionNames wanted_by(const Node& node) const {
        if (const auto found = wanted_.find(&node); found != wanted_.end()) return found->second;
        return node.note.dataset.dimensions ? node.note.dataset.dimensions->wanted : DimensionNames();
    }

    void rename_foreign(Node& node, const DimensionNames& wanted) {
        if (std::ranges::none_of(node.attributes.changed, affects_dimension_names)) return;
        DimensionNames names = node.dataset->metadata.dimension_names;
        if (names.empty()) names = default_names(node.home()->key, wanted.size());
        for (std::size_t dim = 0; dim < wanted.size(); ++dim) {
            if (wanted[dim]) names.at(dim) = wanted[dim];
        }
        assign_names(mirror_.file, node, wanted, names);
    }

    void name_dataset(Node& node, const std::map<std::string, Index>& lengths) {
        const DimensionNames wanted = wanted_by(node);
        DimensionNames names = default_names(node.home()->key, node.dataset->metadata.shape.size());
        for (std::size_t dim = 0; dim < node.dataset->extent.shape.size(); ++dim) {
            const DimensionName name = name_at(wanted, dim);
            const auto granted = name ? lengths.find(*name) : lengths.end();
            if (granted != lengths.end() && granted->second == node.dataset->extent.shape[dim])
                names[dim] = granted->first;
        }
        assign_names(mirror_.file, node, wanted, names);
    }

    void name_group(Node& group) {
        try_completing(mirror_, group);
        std::vector<Node*> datasets;
        for (const auto& [name, link] : group.links()) {
            Node* node = link.target;
            if (node != nullptr && node->home() == &link && node->dataset && !node->failure) datasets.push_back(node);
        }
        std::ranges::stable_sort(datasets, {}, [&](const Node* node) {
            return std::pair(!node->dataset->has_foreign_names, name_at(wanted_by(*node), 0) != node->home()->name);
        });
        std::map<std::string, Index> lengths;
        for (Node* node : datasets) {
            const Dataset& dataset = *node->dataset;
            const DimensionNames wanted = wanted_by(*node);
            for (std::size_t dim = 0; dim < dataset.extent.shape.size(); ++dim) {
                DimensionName name =
                    dataset.has_foreign_names ? name_at(dataset.metadata.dimension_names, dim) : std::nullopt;
                if (!name) name = name_at(wanted, dim);
                if (name) lengths.try_emplace(*name, dataset.extent.shape[dim]);
            }
            if (!dataset.has_foreign_names && !wanted.empty()) name_dataset(*node, lengths);
        }
    }

    Mirror& mirror_;
    std::unordered_set<const Node*> seen_;
    std::unordered_map<const Node*, DimensionNames> wanted_;
    std::set<Node*> groups_;
};

}  // namespace

void update_dimension_names(Mirror& mirror) {
    DimensionNamer namer(mirror);
    for (const auto& node : mirror.file.unsaved.metadata.all()) {
        if (node->dataset && node->dataset->has_changed_dimensions) namer.update(*node);
    }
    namer.finish();
}

}  // namespace h5zarr
