#include "tree/file.hpp"

#include <algorithm>

#include "format/nczarr.hpp"

namespace h5zarr {

void File::require_writable() const {
    if (!is_writable()) fail(Fault::other, "no write intent on file: the store was opened read-only");
    require_usable();
}

void File::require_usable() const {
    if (!failed_close_) return;
    require_no_loss();
    fail(Fault::other, "closing the store has failed: close it again, or open it anew");
}

Node& File::add_node(NodeKind kind, haddr_t address) {
    Node& node = tree.add_node(kind, address);
    node.epoch = epoch;
    return node;
}

Array& File::array_of(Node& node) {
    if (node.failure) std::rethrow_exception(node.failure);
    require_usable();
    attempt([&] { tree.tidy(); });  // a move of this array may have to be taken back
    if (node.draft) tree.store_draft(node);
    Dataset& dataset = *node.dataset;
    try {
        if (!dataset.array)
            dataset.array = std::make_unique<Array>(hierarchy, stored_path(node), dataset.metadata, dataset.origin);
    } catch (const Error& error) {
        fail(error.fault(), array_key(stored_path(node)), ": ", error.what());
    }
    Array& array = *dataset.array;
    if (const std::optional<StoredElements>& elements = dataset.draft_elements) {
        unsaved.arrays.add(node);
        std::vector<Span> all;
        for (const Index length : array.metadata().shape) all.push_back({.count = length});
        array.metadata().type.is_variable() ? array.write_values(Hyperslab(all), elements->values)
                                            : array.write(Hyperslab(all), elements->bytes.data());
        dataset.draft_elements.reset();
    }
    return array;
}

Array& File::array_to_change(Node& node) {
    require_writable();
    if (node.is_synthetic && !node.failure) {
        fail(Fault::unsupported, hdf5_path(node),
             " only stands for a dimension's name: delete it, and create a dataset");
    }
    Array& array = array_of(node);
    node.dataset->chunks.reset();
    node.dataset->has_changed = true;
    unsaved.arrays.add(node);
    return array;
}

void File::edit_document(const Node& node, const std::function<void(Document&)>& edit) const {
    hierarchy->edit(stored_path(node), [&](Document& document) {
        if (!node.is_stored_as(document)) fail(Fault::not_found, "another writer has replaced ", hdf5_path(node));
        edit(document);
    });
}

bool File::is_nczarr() {
    if (!is_nczarr_)
        is_nczarr_ =
            !tree.root().note.contains("link_order") && h5zarr::is_nczarr(hierarchy->store(), hierarchy->root());
    return *is_nczarr_;
}

std::string File::id_of(Node& node) {
    std::string id = tree.id_of(node);
    by_id[id] = node.weak_from_this();
    return id;
}

void File::note_failed_close() {
    std::vector<std::string> keys;
    for (const auto& node : unsaved.metadata.all()) {
        keys.push_back(join_key(stored_path(*node), format() == 3 ? v3_key : v2_attributes_key));
    }
    for (const auto& node : unsaved.arrays.all()) {
        if (node->dataset->array) std::ranges::move(node->dataset->array->waiting_keys(), std::back_inserter(keys));
    }
    failed_close_.emplace(hierarchy->store(), keys);
    identity.clear();
}

void File::check_failed_close() {
    if (failed_close_ && !failed_close_->may_retry(hierarchy->store())) {
        drop_changes("closing the store failed, and its keys may have been written since");
    }
    failed_close_.reset();
}

void File::drop_changes(const std::string& cause) {
    for (const auto& node : unsaved.arrays.all()) {
        node->dataset->array.reset();
        node->dataset->draft_elements.reset();
    }
    unsaved.arrays.clear();
    unsaved.metadata.clear();
    note_loss(cause);
}

void File::note_loss(const std::string& cause) {
    if (loss_.empty()) loss_ = cause;
}

void File::require_no_loss() const {
    if (!loss_.empty()) fail(Fault::other, "changes were lost: ", loss_);
}

}  // namespace h5zarr
