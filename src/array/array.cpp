#include "array/convert.hpp"
#include "array/state.hpp"

namespace h5zarr {
namespace {

void require_length(const Layout& layout, bool variable) {
    if (layout.metadata.type.is_variable() == variable) return;
    fail(Fault::other, "the elements of array '", layout.path, "' are not of ", variable ? "variable" : "fixed",
         " length");
}

}  // namespace

void Array::State::read(const Selection& selection, std::byte* out, IndexView strides, const Mover& mover) {
    check_selection(selection, layout.metadata.shape);
    if (element_count(selection, layout.grid.size()) == 0) return;
    Live& current = live();
    checked([&] {
        const auto* slab = std::get_if<Hyperslab>(&selection);
        if (slab == nullptr) return read_selection(current.holdings, selection, out, strides, mover);
        current.ahead.before_read(*slab);
        if (!current.planes.read(*slab, out, strides, mover))
            read_selection(current.holdings, selection, out, strides, mover);
        current.ahead.after_read(*slab);
    });
}

void Array::State::begin_change(std::string_view action) {
    if (!layout.is_regular()) {
        fail(Fault::unsupported, "array '", layout.path, "' has a rectilinear chunk grid: ", action,
             " is not supported");
    }
    Live& current = live();
    require_parents_writes();
    settle_separator();
    current.has_changed = true;
}

void Array::State::require_parents_writes() const {
    if (!lacks_parents_writes_) return;
    fail(Fault::other, "the parent process had writes to array '", layout.path,
         "' that it could not store before the fork: open the store again");
}

void Array::State::write(const Selection& selection, const std::byte* in, IndexView strides, const Mover& mover) {
    check_selection(selection, layout.metadata.shape);
    if (element_count(selection, layout.grid.size()) == 0) return;
    begin_change("writing");
    Holdings& holdings = quiet();
    const auto* slab = std::get_if<Hyperslab>(&selection);
    if (slab != nullptr && layout.metadata.shape != saved_shape) holdings.growth.note_write(*slab);
    write_selection(holdings, selection, in, strides, mover);
}

Array::Array(std::shared_ptr<Hierarchy> hierarchy, std::string path, ArrayMetadata metadata, ArrayOrigin origin)
    : state_(std::make_unique<State>(std::move(hierarchy), std::move(path), std::move(metadata), std::move(origin))) {}

Array::~Array() = default;

const ArrayMetadata& Array::metadata() const { return state_->layout.metadata; }

const Shape& Array::chunk_shape() const { return state_->layout.chunk_shape; }

void Array::read(const Selection& selection, std::byte* out, const MemoryLayout& layout) {
    require_length(state_->layout, false);
    const Mover mover = layout.type != nullptr ? mover_between(metadata().type, *layout.type) : state_->layout.same;
    state_->read(selection, out, layout.strides, mover);
}

void Array::write(const Selection& selection, const std::byte* in, const MemoryLayout& layout) {
    require_length(state_->layout, false);
    const Mover mover = layout.type != nullptr ? mover_between(*layout.type, metadata().type) : state_->layout.same;
    state_->write(selection, in, layout.strides, mover);
}

std::vector<std::string> Array::read_values(const Selection& selection) {
    require_length(state_->layout, true);
    check_selection(selection, metadata().shape);
    std::vector<std::string> values(element_count(selection, metadata().shape.size()));
    state_->read(selection, reinterpret_cast<std::byte*>(values.data()), {}, state_->layout.same);
    return values;
}

void Array::write_values(const Selection& selection, std::span<const std::string> values) {
    require_length(state_->layout, true);
    const Index count = element_count(selection, metadata().shape.size());
    if (values.size() != count) fail(Fault::other, values.size(), " values do not fit a selection of ", count);
    state_->write(selection, reinterpret_cast<const std::byte*>(values.data()), {}, state_->layout.same);
}

void Array::wait() { state_->live().holdings.pending.wait(); }

std::vector<std::string> Array::waiting_keys() {
    const Layout& layout = state_->layout;
    std::vector<std::string> names;
    for (const ChunkIndex& key : state_->live().holdings.pending.keys()) names.push_back(layout.name_of_key(key));
    names.push_back(join_key(layout.path, layout.metadata.format == 3 ? v3_key : v2_array_key));
    return names;
}

void Array::drop_cached() { state_->quiet().drop_clean(); }

void Array::set_path(std::string path) {
    state_->quiet().pending.wait();
    state_->layout.path = std::move(path);
}

}  // namespace h5zarr
