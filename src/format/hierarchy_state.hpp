// What hierarchy.cpp, which opens and reads, shares with hierarchy_changes.cpp. No other file includes this.
#pragma once

#include <atomic>
#include <set>

#include "base/mutex.hpp"
#include "format/consolidators.hpp"
#include "format/hierarchy.hpp"
#include "format/root.hpp"

namespace h5zarr {

class Hierarchy::State {
public:
    State(std::shared_ptr<Store> its_store, Root its_root, const Options& options, bool is_writable,
          const std::string& location);

    /// An implicit group is a folder that holds nodes, but has no document.
    bool is_implicit(const std::string& path);
    void add_implicit(const std::string& path);

    void require_writable() const;
    /// Starts every change at a path: the implicit groups above it and below it get a document.
    void begin_change(const std::string& path);
    /// Throws unless a group is still there. Locally its document is parsed only when it has changed.
    void require_group(const Nodes& held, const std::string& path);
    /// Deletes the chunks or attributes that may be left in a folder with no node. If that fails, `retry_leftovers`
    /// does.
    void erase_leftovers(const std::string& path);
    void retry_leftovers();

    const std::shared_ptr<Store> store;
    const Root root;  ///< its consolidated metadata, if any, answers for every node that it covers
    const bool writable;
    const Nodes nodes;
    Consolidators consolidators;
    std::atomic<bool> cannot_list = false;
    std::atomic<bool> is_consolidated_stale = false;  ///< a node was found that the consolidated metadata lacks

private:
    Mutex mutex_;
    std::set<std::string> implicit_groups_ GUARDED_BY(mutex_);
    std::set<std::string> leftovers_ GUARDED_BY(mutex_);
    Version group_version_ GUARDED_BY(mutex_);  ///< of the document that `require_group` last parsed
};

}  // namespace h5zarr
