#pragma once

#include "array/array.hpp"
#include "array/plane_stack.hpp"
#include "array/read_ahead.hpp"

namespace h5zarr {

struct Array::State {
    State(std::shared_ptr<Hierarchy> owner, std::string path, ArrayMetadata metadata, bool is_new)
        : hierarchy(std::move(owner)),
          layout(hierarchy->store(), std::move(path), std::move(metadata)),
          saved_shape(layout.metadata.shape),
          trim_checked(is_new) {}
    ~State() { abandon_if_forked(); }
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    /// What belongs to one process.
    struct Live {
        explicit Live(const Layout& layout) : holdings(layout) {}

        Holdings holdings;
        PlaneStack planes{holdings};
        ReadAhead ahead{holdings};
        bool has_changed = false;  ///< whether this process wrote or resized, so that the shape is its to save
    };

    Live& live() {
        abandon_if_forked();
        if (!live_) live_ = std::make_unique<Live>(layout);
        return *live_;
    }

    /// The holdings, with nothing being read ahead, nor gathered ahead.
    Holdings& quiet() {
        Live& current = live();
        current.ahead.stop();
        current.planes.clear();
        return current.holdings;
    }

    void require_regular(std::string_view action) const {
        if (layout.is_regular()) return;
        fail(Fault::unsupported, "array '", layout.path, "' has a rectilinear chunk grid: ", action,
             " is not supported");
    }

    void read(const Selection& selection, std::byte* out, IndexView strides, const Mover& mover);
    void write(const Selection& selection, const std::byte* in, IndexView strides, const Mover& mover);

    std::shared_ptr<Hierarchy> hierarchy;
    Layout layout;
    Shape saved_shape;
    bool trim_checked;  ///< whether we know that no killed shrink left chunks beyond the shape

private:
    /// The parent's threads may have been using what a child inherits, so it is not even destroyed.
    void abandon_if_forked() {
        if (live_ && &live_->holdings.cache != &Cache::instance()) [[maybe_unused]]
            const Live* leaked = live_.release();
    }

    std::unique_ptr<Live> live_;
};

}  // namespace h5zarr
