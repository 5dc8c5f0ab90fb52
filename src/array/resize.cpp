// A shrink takes four steps: a marker that holds the old shape, the new shape, the trim, and the marker's removal.
// Wherever a kill falls, a reader sees the old shape with all its values, or the new one. What a killed trim leaves
// is beyond the shape, and the first writer to grow the array again finds the marker and finishes the trim.
#include "array/state.hpp"
#include "array/trim.hpp"

namespace h5zarr {
namespace {

std::string marker_key(const Layout& layout) { return join_key(layout.path, "_h5zarr_trim"); }

/// Whether a shape is less than another in some dimension.
bool is_shorter(const Shape& shape, const Shape& than) {
    return !std::ranges::equal(shape, than, std::greater_equal<>());
}

void require_rank(const Layout& layout, const Shape& shape) {
    if (shape.size() == layout.metadata.shape.size()) return;
    fail(Fault::other, "array '", layout.path, "' has rank ", layout.metadata.shape.size(), ", not ", shape.size());
}

Shape shape_in(const Layout& layout, const Document& document) {
    Shape shape = parse_shape(document);
    require_rank(layout, shape);
    return shape;
}

Shape stored_shape(Hierarchy& hierarchy, const Layout& layout) {
    const std::optional<Document> document = hierarchy.read_fresh(layout.path);
    if (!document) fail(Fault::not_found, "array '", layout.path, "' is gone from the store");
    return shape_in(layout, *document);
}

/// Stores the lengths that differ between two shapes. Growth yields to another writer's greater growth.
void save_shape(Hierarchy& hierarchy, const Layout& layout, const Shape& before, const Shape& after) {
    hierarchy.edit(layout.path, [&](Document& document) {
        Shape shape = shape_in(layout, document);
        for (std::size_t d = 0; d < shape.size(); ++d) {
            if (after[d] != before[d]) shape[d] = after[d] < before[d] ? after[d] : std::max(shape[d], after[d]);
        }
        document.metadata["shape"] = shape;
    });
}

void remove_marker(const Layout& layout) {
    const std::string key = marker_key(layout);
    layout.store.sync();
    layout.store.erase({&key, 1});
}

void finish_marked_trim(Hierarchy& hierarchy, Holdings& holdings) {
    const Layout& layout = holdings.layout;
    const std::optional<Value> marker = layout.store.get({marker_key(layout), {}, 4096});
    if (!marker) return;
    const Json lengths = Json::parse(text_of(marker->bytes.view()), nullptr, false);
    if (!lengths.is_array() || lengths.size() != layout.grid.size() ||
        !std::all_of(lengths.begin(), lengths.end(), [](const Json& length) { return length.is_number_unsigned(); })) {
        fail(Fault::damaged, marker_key(layout), ": it should hold the shape before an unfinished shrink");
    }
    holdings.pending.flush();
    holdings.drop_clean();
    Trim(layout, lengths.get<Shape>(), stored_shape(hierarchy, layout)).run();
    remove_marker(layout);
}

}  // namespace

void Array::resize(const Shape& shape) {
    State& state = *state_;
    Layout& layout = state.layout;
    Shape& current = layout.metadata.shape;
    if (shape == current) return;
    require_rank(layout, shape);
    state.require_regular("resizing");
    Holdings& holdings = state.quiet();
    if (!state.trim_checked) finish_marked_trim(*state.hierarchy, holdings);
    state.trim_checked = true;
    state.live().has_changed = true;
    if (!is_shorter(shape, current)) {
        current = shape;
        return;
    }

    flush();
    Shape old_shape = stored_shape(*state.hierarchy, layout);
    Shape kept = old_shape;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        old_shape[d] = std::max(old_shape[d], current[d]);
        kept[d] = shape[d] < current[d] ? shape[d] : old_shape[d];
    }
    const Trim trim(layout, old_shape, kept);
    state.trim_checked = false;
    layout.store.put(marker_key(layout), bytes_of(dump_json(old_shape)));
    layout.store.sync();
    holdings.drop_clean();
    try {
        save_shape(*state.hierarchy, layout, current, shape);
    } catch (const Error&) {
        // If the shape was stored all the same, later writes must not go beyond it.
        if (is_shorter(stored_shape(*state.hierarchy, layout), current)) current = state.saved_shape = shape;
        throw;
    }
    current = state.saved_shape = shape;
    layout.store.sync();
    trim.run();
    remove_marker(layout);
    state.trim_checked = true;
}

void Array::assume_shape(const Shape& shape) {
    Layout& layout = state_->layout;
    require_rank(layout, shape);
    state_->quiet().drop_clean();
    if (is_shorter(shape, layout.metadata.shape)) state_->trim_checked = false;
    layout.metadata.shape = state_->saved_shape = shape;
}

void Array::flush() {
    State& state = *state_;
    State::Live& live = state.live();
    const Shape& shape = state.layout.metadata.shape;
    live.planes.clear();  // a lossy codec may store other values than the drafts held
    live.holdings.pending.flush();
    if (!live.has_changed || shape == state.saved_shape) return;
    state.layout.store.sync();
    save_shape(*state.hierarchy, state.layout, state.saved_shape, shape);
    state.saved_shape = shape;
}

}  // namespace h5zarr
