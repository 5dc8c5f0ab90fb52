#pragma once

#include <memory>
#include <string>

#include "base/options.hpp"
#include "format/consolidator.hpp"

namespace h5zarr {

/// A store that is opened by the path of a node in a larger one, such as `all.zarr/run`, is described by that one's
/// consolidated metadata too.
class EnclosingStore {
public:
    /// The outermost group above `location` that has consolidated metadata; null if there is none that can be read.
    static std::unique_ptr<EnclosingStore> of(const std::string& location, int format, const Options& options);

    EnclosingStore(std::shared_ptr<Store> store, int format, std::string inner_root)
        : store_(std::move(store)), nodes_(*store_, format), inner_root_(std::move(inner_root)) {}

    /// A path of the inner store, as this one names it.
    [[nodiscard]] std::string path_of(const std::string& path) const { return join_key(inner_root_, path); }
    [[nodiscard]] Consolidator& consolidator() { return consolidator_; }

private:
    std::shared_ptr<Store> store_;
    Nodes nodes_;
    std::string inner_root_;
    Consolidator consolidator_{nodes_, false};
};

}  // namespace h5zarr
