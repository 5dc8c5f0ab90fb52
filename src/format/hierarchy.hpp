#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/options.hpp"
#include "format/document.hpp"
#include "format/nodes.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// The nodes of one store, by path ("" is the root). It hides the difference between v2 and v3, and keeps
/// consolidated metadata true. Each change is in the store when its call returns. Any thread may call.
class Hierarchy {
public:
    /// Throws Fault::not_found where the store has no root node.
    static std::shared_ptr<Hierarchy> open(std::shared_ptr<Store> store, const Options& options, bool writable);
    /// Makes a store whose root is `root`. An existing store is emptied if `replace`, else Fault::exists is thrown.
    /// A folder that is neither a store nor empty is refused, and nothing in it is deleted.
    static std::shared_ptr<Hierarchy> create(std::shared_ptr<Store> store, const Options& options, const Document& root,
                                             bool replace);

    [[nodiscard]] Store& store() const;
    [[nodiscard]] int format() const;
    /// The root's document, as it was when the store was opened.
    [[nodiscard]] const Document& root() const;

    /// Nothing where there is no node. A store opened read-only may answer from consolidated metadata.
    std::optional<Document> read(const std::string& path);
    /// The same, always from the node's own keys.
    std::optional<Document> read_fresh(const std::string& path);
    /// Reads several side by side.
    std::vector<Lookup> read_all(std::span<const std::string> paths);
    /// The names that may be members of a group, sorted. Throws Fault::cannot_list where neither the host nor
    /// consolidated metadata tells.
    std::vector<std::string> members(const std::string& path);

    /// Adds a node; false if there is one. A new array never shows the chunks that a killed delete left there.
    bool add(const std::string& path, const Document& document);
    /// Edits a node's current document, losing no other writer's change. `edit` may be called more than once.
    /// Throws Fault::not_found where the node is gone.
    void edit(const std::string& path, const std::function<void(Document&)>& edit);
    /// Deletes a node with all below it. Erasing the root removes the store.
    void erase(const std::string& path);
    /// Moves a node with all below it, to a path that has no node.
    void move(const std::string& from, const std::string& to);

    /// Brings consolidated metadata up to date, and syncs the store.
    void flush();

    Hierarchy(const Hierarchy&) = delete;
    Hierarchy& operator=(const Hierarchy&) = delete;
    ~Hierarchy();

private:
    struct State;
    explicit Hierarchy(std::unique_ptr<State> state);
    std::unique_ptr<State> state_;
};

}  // namespace h5zarr
