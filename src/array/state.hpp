#pragma once

#include "array/array.hpp"
#include "array/plane_stack.hpp"
#include "array/read_ahead.hpp"

namespace h5zarr {

struct Array::State {
    State(std::shared_ptr<Hierarchy> owner, std::string path, ArrayMetadata metadata, ArrayOrigin its_origin)
        : hierarchy(std::move(owner)),
          layout(hierarchy->store(), std::move(path), std::move(metadata)),
          origin(std::move(its_origin)),
          opened_shape(layout.metadata.shape),
          saved_shape(opened_shape),
          blank_shape(saved_shape) {
        if (origin.source == ArrayOrigin::Source::created) std::ranges::fill(blank_shape, unlimited_length);
    }
    ~State();
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    /// A shrink that is not known to be finished.
    struct UnfinishedShrink {
        Shape from;
        bool is_decided;  ///< whether the new shape is known to be stored
    };

    /// What belongs to one process.
    struct Live {
        explicit Live(const State& state) : holdings(state.layout, state.origin, state.saved_shape) {}

        Holdings holdings;
        PlaneStack planes{holdings};
        ReadAhead ahead{holdings};
        bool has_changed = false;  ///< whether this process has written or resized since its last flush
        std::optional<UnfinishedShrink> shrink;
    };

    Live& live() {
        abandon_if_forked();
        if (!live_) live_ = std::make_unique<Live>(*this);
        return *live_;
    }

    /// The holdings, with nothing being read ahead, nor gathered ahead.
    Holdings& quiet() {
        Live& current = live();
        current.ahead.stop();
        current.planes.clear();
        return current.holdings;
    }

    // array.cpp
    void read(const Selection& selection, std::byte* out, IndexView strides, const Mover& mover);
    void write(const Selection& selection, const std::byte* in, IndexView strides, const Mover& mover);
    /// Throws where the array cannot be changed.
    void begin_change(std::string_view action);

    // checked_read.cpp
    /// Runs a read, and makes sure that what it met in the store was this array's.
    void checked(FunctionRef<void()> read);
    /// Finds out which separator the keys have, where the document does not say.
    void settle_separator();

    // encoded.cpp
    /// Stores what waits, and runs a checked look at the stored chunks, which returns whether it found its chunk.
    void look_at_chunks(FunctionRef<bool()> look);

    // resize.cpp
    void prepare_growth(const Shape& shape);
    void shrink(const Shape& shape);
    void finish_shrink();
    void save_shape(const Shape& before, const Shape& after);
    void adopt_shape(const Shape& shape);

    std::shared_ptr<Hierarchy> hierarchy;
    Layout layout;
    ArrayOrigin origin;
    Shape opened_shape;  ///< as it was last loaded or shrunk
    Shape saved_shape;   ///< the same, or as its growth was last stored
    /// Up to this shape, what lies past the array's is known to be unwritten, or a live writer's.
    Shape blank_shape;

private:
    /// The parent's threads may have been using what a child inherits, so it is not even destroyed.
    void abandon_if_forked() {
        if (!live_ || &live_->holdings.cache == &Cache::instance()) return;
        lacks_parents_writes_ |= live_.release()->holdings.pending.was_left_waiting();
    }

    void require_parents_writes() const;
    void check_consolidated();
    void check_what_was_met();
    void try_nested_keys(FunctionRef<void()> read);
    void clear_leftovers(const Shape& kept, const Shape& outer);

    std::unique_ptr<Live> live_;
    bool lacks_parents_writes_ = false;
};

}  // namespace h5zarr
