// A shrink is decided by the write of its shape. The values that it cuts off are removed afterwards, so a kill can
// leave them past the shape, as can a writer that was killed while growing, or another tool's shrink. Growth therefore
// looks at what it is about to uncover, and clears it unless a live writer may have put it there (see growth.hpp).
#include <random>
#include <thread>

#include "array/state.hpp"
#include "array/trim.hpp"

namespace h5zarr {
namespace {

/// Held, by one writer at a time, while values past the shape are removed.
constexpr const char* clearing_lease = "_h5zarr_clearing";

/// Whether a shape is less than another in some dimension.
bool is_shorter(const Shape& shape, const Shape& than) {
    return !std::ranges::equal(shape, than, std::greater_equal<>());
}

Shape longest(Shape shape, const Shape& other) {
    for (std::size_t d = 0; d < shape.size(); ++d) shape[d] = std::max(shape[d], other[d]);
    return shape;
}

void require_rank(const Layout& layout, const Shape& shape) {
    if (shape.size() == layout.metadata.shape.size()) return;
    fail(Fault::other, "array '", layout.path, "' has rank ", layout.metadata.shape.size(), ", not ", shape.size());
}

LeaseHolders holders_of(const Layout& layout, const char* lease) {
    return layout.store.lease_holders(join_key(layout.path, lease));
}

/// For a random time, so that writers who met do not meet again.
void pause_briefly() {
    constexpr unsigned longest_pause_ms = 50;
    std::this_thread::sleep_for(std::chrono::milliseconds(1 + std::random_device()() % longest_pause_ms));
}

std::unique_ptr<Lease> take_clearing_lease(const Layout& layout) {
    for (;; pause_briefly()) {
        std::unique_ptr<Lease> lease = layout.store.take_lease(join_key(layout.path, clearing_lease));
        if (!holders_of(layout, clearing_lease).live) return lease;
    }
}

/// A length at least as far past `wanted` as that is past `opened`, at the end of a key: few looks serve many appends.
Index look_ahead(Index opened, Index wanted, Index edge) {
    if (wanted > unlimited_length / 4 || edge > unlimited_length / 4) return unlimited_length;
    return (2 * wanted - std::min(opened, wanted) + edge - 1) / edge * edge;
}

}  // namespace

// What was stored past the shape, for growth that is now given up, must not show when another writer grows the array.
Array::State::~State() {
    abandon_if_forked();
    if (!live_) return;
    attempt([&] {
        Holdings& holdings = quiet();
        holdings.pending.wait();
        if (holdings.growth.settle()) clear_leftovers(saved_shape, layout.metadata.shape);
    });
}

/// Removes the values past both `kept` and the stored shape, in the dimensions in which `outer` is longer.
void Array::State::clear_leftovers(const Shape& kept, const Shape& outer) {
    ArrayIdentity& identity = live().holdings.identity;
    // A writer takes its lease before it stores such values, and saves its shape before it gives the lease back.
    const auto find = [&]() -> std::optional<Trim> {
        for (;;) {
            const Shape stored = identity.check();
            Trim trim(layout, {longest(kept, stored), outer}, true);
            if (trim.is_empty() || holders_of(layout, growing_lease).live) return std::nullopt;
            if (identity.check() == stored) return trim;
        }
    };
    if (!find()) {
        while (holders_of(layout, clearing_lease).live) pause_briefly();
        return;
    }
    const std::unique_ptr<Lease> lease = take_clearing_lease(layout);
    if (const std::optional<Trim> trim = find()) trim->run(*identity.hold(identity.now()));
}

void Array::State::prepare_growth(const Shape& shape) {
    const Shape& current = layout.metadata.shape;
    // A remote store is asked about killed writers once between flushes.
    const bool asks = current == saved_shape || !layout.store.is_remote();
    if (asks && holders_of(layout, growing_lease).abandoned) blank_shape = current;
    if (!is_shorter(blank_shape, shape)) return;

    Margin unknown{blank_shape, blank_shape};
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] > blank_shape[d])
            unknown.outer[d] = look_ahead(opened_shape[d], shape[d], layout.metadata.chunk_shape[d]);
    }
    const Trim found(layout, unknown);
    if (!found.is_empty()) clear_leftovers(current, unknown.outer);
    quiet().drop_clean();
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] > blank_shape[d]) blank_shape[d] = found.has_listed() ? unlimited_length : unknown.outer[d];
    }
}

/// Stores the lengths that differ between two shapes. Growth yields to another writer's greater growth.
void Array::State::save_shape(const Shape& before, const Shape& after) {
    hierarchy->reshape(layout.path, is_shorter(after, before), [&](Document& document) {
        Shape shape = live_->holdings.identity.require(document);
        spell_fill_value(document, layout.metadata);
        for (std::size_t d = 0; d < shape.size(); ++d) {
            if (after[d] != before[d]) shape[d] = after[d] < before[d] ? after[d] : std::max(shape[d], after[d]);
        }
        return shape;
    });
}

void Array::State::adopt_shape(const Shape& shape) {
    Holdings& holdings = quiet();
    holdings.drop_clean();
    holdings.growth.reset(shape);
    layout.metadata.shape = opened_shape = saved_shape = blank_shape = shape;
}

void Array::State::shrink(const Shape& shape) {
    Live& current = live();
    ArrayIdentity& identity = current.holdings.identity;
    const Shape from = layout.metadata.shape;
    prepare_growth(longest(from, shape));
    Margin cut{identity.check(), {}};
    cut.outer = cut.inner;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] < from[d]) cut.inner[d] = shape[d];
    }
    const Trim trim(layout, cut);
    const std::unique_ptr<Lease> lease = trim.is_empty() ? nullptr : take_clearing_lease(layout);
    const auto adopt = [&](bool is_decided) {
        adopt_shape(shape);
        current.shrink = {from, is_decided};
        current.has_changed = true;
    };
    try {
        save_shape(from, shape);
    } catch (const Error& error) {
        if (error.fault() == Fault::partial) adopt(false);
        throw;
    }
    adopt(true);
    attempt([&] {
        layout.store.sync();
        if (!trim.is_empty()) trim.run(*identity.hold(identity.now()));
        current.shrink.reset();
    });
}

void Array::State::finish_shrink() {
    std::optional<UnfinishedShrink>& unfinished = live().shrink;
    if (!unfinished) return;
    const Shape& shape = layout.metadata.shape;
    if (!unfinished->is_decided) save_shape(unfinished->from, shape);
    unfinished->is_decided = true;
    layout.store.sync();
    clear_leftovers(shape, unfinished->from);
    unfinished.reset();
}

void Array::resize(const Shape& shape) {
    State& state = *state_;
    Shape& current = state.layout.metadata.shape;
    if (shape == current) return;
    require_rank(state.layout, shape);
    state.begin_change("resizing");
    Holdings& holdings = state.quiet();
    state.finish_shrink();
    if (is_shorter(shape, current)) {
        flush();
        return state.shrink(shape);
    }
    state.prepare_growth(shape);
    holdings.growth.grow(shape);
    current = shape;
}

void Array::assume_shape(const Shape& shape) {
    require_rank(state_->layout, shape);
    state_->adopt_shape(shape);
}

void Array::start_flush() {
    State& state = *state_;
    State::Live& live = state.live();
    if (live.has_changed && state.layout.metadata.shape != state.saved_shape) {
        state.hierarchy->expect_growth(state.layout.path);
    }
    live.holdings.pending.start_flush();
}

void Array::flush() {
    State& state = *state_;
    State::Live& live = state.live();
    Holdings& holdings = live.holdings;
    const Shape& shape = state.layout.metadata.shape;
    live.planes.clear();  // a lossy codec may store other values than the drafts held
    holdings.pending.flush();
    if (!live.has_changed) return;
    state.finish_shrink();
    if (shape == state.saved_shape) {
        holdings.identity.check();  // the keys went to this array, and are inside its shape
    } else {
        state.layout.store.sync();
        holdings.growth.check_lease();
        state.hierarchy->expect_growth(state.layout.path);
        state.save_shape(state.saved_shape, shape);
        state.saved_shape = shape;
        holdings.growth.settle();
    }
    live.has_changed = false;
}

}  // namespace h5zarr
