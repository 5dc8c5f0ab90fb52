#include "format/hierarchy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "format/consolidator.hpp"
#include "format/root.hpp"

namespace h5zarr {
namespace {

bool has_shrunk(const Json& before, const Json& after) {
    return before.is_array() && after.is_array() &&
           !std::equal(before.begin(), before.end(), after.begin(), after.end(), std::less_equal<>());
}

}  // namespace

struct Hierarchy::State {
    State(std::shared_ptr<Store> its_store, Root its_root, const Options& options, bool is_writable)
        : store(std::move(its_store)),
          root(std::move(its_root)),
          writable(is_writable),
          nodes(*store, root.document.format),
          consolidator(nodes, options.consolidate && writable && !root.document.is_array) {}

    void require_writable() const {
        if (!writable) fail(Fault::denied, "the store is open read-only");
    }

    /// A writer that was killed before its flush leaves an array that consolidated metadata lacks, or has with an
    /// old shape. Whoever may write to it next mends that.
    void note_read(const std::string& path, const std::optional<Document>& document) {
        if (writable && document && document->is_array) consolidator.touch(path);
    }

    std::shared_ptr<Store> store;
    Root root;  ///< its consolidated metadata, if any, answers for every node
    bool writable;
    Nodes nodes;
    Consolidator consolidator;
};

Hierarchy::Hierarchy(std::unique_ptr<State> state) : state_(std::move(state)) {}
Hierarchy::~Hierarchy() = default;

std::shared_ptr<Hierarchy> Hierarchy::open(std::shared_ptr<Store> store, const Options& options, bool writable) {
    Root root = find_root(*store, !writable && store->is_remote());
    if (writable) store->begin_writing();
    return std::shared_ptr<Hierarchy>(
        new Hierarchy(std::make_unique<State>(std::move(store), std::move(root), options, writable)));
}

std::shared_ptr<Hierarchy> Hierarchy::create(std::shared_ptr<Store> store, const Options& options, const Document& root,
                                             bool replace) {
    store->begin_writing();
    create_root(*store, root, replace);
    auto state = std::make_unique<State>(std::move(store), Root{root, std::nullopt}, options, true);
    state->consolidator.note_new_group("");
    return std::shared_ptr<Hierarchy>(new Hierarchy(std::move(state)));
}

Store& Hierarchy::store() const { return *state_->store; }
int Hierarchy::format() const { return root().format; }
const Document& Hierarchy::root() const { return state_->root.document; }

std::optional<Document> Hierarchy::read(const std::string& path) {
    const std::optional<Consolidated>& consolidated = state_->root.consolidated;
    if (!consolidated) return read_fresh(path);
    return path.empty() ? root() : consolidated->read(path);
}

std::optional<Document> Hierarchy::read_fresh(const std::string& path) {
    std::optional<Document> document = state_->nodes.read(path);
    state_->note_read(path, document);
    return document;
}

std::vector<Lookup> Hierarchy::read_all(std::span<const std::string> paths) {
    std::vector<Lookup> lookups;
    if (state_->root.consolidated) {
        for (const std::string& path : paths) lookups.push_back(try_lookup([&] { return read(path); }));
    } else {
        lookups = state_->nodes.read_all(paths);
        for (std::size_t i = 0; i < paths.size(); ++i) state_->note_read(paths[i], lookups[i].document);
    }
    return lookups;
}

std::vector<std::string> Hierarchy::members(const std::string& path) {
    if (const std::optional<Consolidated>& consolidated = state_->root.consolidated) return consolidated->members(path);
    try {
        return state_->nodes.members(path);
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        std::optional<std::vector<std::string>> names = state_->consolidator.members(path);
        if (!names) throw;
        return std::move(*names);
    }
}

bool Hierarchy::add(const std::string& path, const Document& document) {
    state_->require_writable();
    // Another tool may have deleted a node here, and left its entry.
    if (state_->consolidator.lists(path)) {
        if (read_fresh(path)) return false;
        state_->consolidator.withdraw(path, false);
    }
    const bool added = state_->nodes.add(path, document);
    state_->consolidator.touch(path);
    if (added && !document.is_array) state_->consolidator.note_new_group(path);
    return added;
}

void Hierarchy::edit(const std::string& path, const std::function<void(Document&)>& edit) {
    state_->require_writable();
    bool is_group = false;
    bool shrank = false;
    state_->nodes.edit(path, [&](Document& document) {
        const Json shape = member(document.metadata, "shape");
        edit(document);
        is_group = !document.is_array;
        shrank = has_shrunk(shape, member(document.metadata, "shape"));
    });
    state_->consolidator.touch(path, is_group);
    // The chunks past the new shape are about to go.
    if (shrank) state_->consolidator.flush();
}

void Hierarchy::erase(const std::string& path) {
    state_->require_writable();
    if (path.empty()) return erase_store(store());
    state_->consolidator.withdraw(path, false);
    store().erase_folder(path);
    state_->consolidator.touch(path);
}

void Hierarchy::move(const std::string& from, const std::string& to) {
    state_->require_writable();
    if (from.empty() || to.starts_with(from + '/')) fail(Fault::other, "cannot move '/", from, "' into itself");
    if (store().list(from).empty()) fail(Fault::not_found, "there is no node at '/", from, "' to move");
    if (!state_->nodes.vacate(to)) fail(Fault::exists, "there is a node at '/", to, "' already");
    for (const std::string& path : {to, from}) state_->consolidator.withdraw(path, true);
    for (const std::string& path : {to, from}) state_->consolidator.touch_tree(path);
    store().rename(from, to);
    state_->consolidator.flush();
}

void Hierarchy::flush() {
    if (!state_->writable) return;
    state_->consolidator.flush();
    store().sync();
}

}  // namespace h5zarr
