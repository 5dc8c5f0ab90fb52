#include "format/hierarchy.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "format/enclosing.hpp"
#include "format/erase.hpp"
#include "format/metadata.hpp"
#include "format/root.hpp"

namespace h5zarr {
namespace {

[[noreturn]] void fail_as_unknown(const std::exception& cause) {
    fail(Fault::partial, cause.what(), "; the outcome is unknown, since the store did not answer again");
}

/// Makes a deciding write. Its answer may be lost on the way, so after a failure the store is asked what happened.
void decide(const std::function<void()>& write, const std::function<bool()>& took_effect) {
    try {
        write();
    } catch (const Error& error) {
        if (error.fault() == Fault::partial) throw;
        bool is_done = false;
        if (!attempt([&] { is_done = took_effect(); })) fail_as_unknown(error);
        if (!is_done) throw;
    }
}

[[noreturn]] void fail_as_lost_group(const std::string& path) {
    fail(Fault::not_found, "another writer has deleted, moved or replaced the group '/", path, "'");
}

bool same_document(const std::optional<Document>& a, const Document& b) {
    return a && same_json(a->metadata, b.metadata) && same_json(a->attributes, b.attributes);
}

/// After a create has failed, whether the store is new and empty all the same. v2's attributes are then stored.
bool finish_new_root(const Nodes& nodes, const Document& root) {
    std::optional<Document> found = nodes.read("");
    if (found && found->attributes.empty() && root.format == 2) found->attributes = root.attributes;
    if (!same_document(found, root) || !nodes.members("").empty()) return false;
    nodes.edit("", [&](Document& document) { document.attributes = root.attributes; });
    return true;
}

/// A store's root. A folder with no document of its own is a group if it holds nodes.
std::pair<Root, bool> find_root_or_implicit(Store& store, bool want_consolidated) {
    try {
        return {find_root(store, want_consolidated), false};
    } catch (const Error& error) {
        for (const int format : {3, 2}) {
            bool holds_nodes = false;
            if (error.fault() == Fault::not_found) attempt([&] { holds_nodes = Nodes(store, format).holds_nodes(""); });
            if (holds_nodes) return {{group_document(format), std::nullopt}, true};
        }
        throw;
    }
}

}  // namespace

class Hierarchy::State {
public:
    State(std::shared_ptr<Store> its_store, Root its_root, const Options& options, bool is_writable,
          const std::string& location)
        : store(std::move(its_store)),
          root(std::move(its_root)),
          writable(is_writable),
          nodes(*store, root.document.format),
          consolidator(nodes, options.consolidate && writable && !root.document.is_array),
          enclosing_(writable ? EnclosingStore::of(location.empty() ? store->name() : location, nodes.format(), options)
                              : nullptr) {}

    /// Calls `visit` with each keeper of consolidated metadata, and the path as that one names it.
    void for_consolidators(const std::string& path,
                           const std::function<void(Consolidator&, const std::string&)>& visit) {
        visit(consolidator, path);
        if (enclosing_) visit(enclosing_->consolidator(), enclosing_->path_of(path));
    }

    void touch(const std::string& path, bool is_old_group = false) {
        for_consolidators(path, [&](Consolidator& keeper, const std::string& at) { keeper.touch(at, is_old_group); });
    }

    /// Takes a node out of consolidated metadata. The next flush puts back whatever is there by then.
    void withdraw(const std::string& path, bool is_pending) {
        for_consolidators(path, [&](Consolidator& keeper, const std::string& at) { keeper.withdraw(at, is_pending); });
    }

    /// The same for the whole store, which only an enclosing one lists.
    void withdraw_root() {
        if (enclosing_) enclosing_->consolidator().withdraw(enclosing_->path_of(""), false);
    }

    void flush_consolidated() {
        for_consolidators("", [](Consolidator& keeper, const std::string&) { keeper.flush(); });
    }

    void expect_growth(const std::string& path) {
        const std::scoped_lock lock(mutex_);
        growing_.insert(path);
    }

    /// Marks the entries of the arrays that are about to grow. A reader takes an unmarked entry that lags for stale.
    void mark_growing() {
        const std::scoped_lock lock(mutex_);
        consolidator.mark_pending(growing_);
        if (enclosing_) {
            std::set<std::string> paths;
            for (const std::string& path : growing_) paths.insert(enclosing_->path_of(path));
            enclosing_->consolidator().mark_pending(paths);
        }
        growing_.clear();
    }

    bool is_implicit(const std::string& path) {
        const std::scoped_lock lock(mutex_);
        return implicit_groups_.contains(path);
    }

    void note_implicit(const std::string& path) {
        const std::scoped_lock lock(mutex_);
        implicit_groups_.insert(path);
    }

    void require_writable() const {
        if (!writable) fail(Fault::denied, "the store is open read-only");
    }

    /// Starts every change at a path: the groups with no document above it and below it get one.
    void begin_change(const std::string& path) {
        require_writable();
        const std::scoped_lock lock(mutex_);
        std::erase_if(implicit_groups_, [&](const std::string& group) {
            if (!is_within(path, group) && !is_within(group, path)) return false;
            if (nodes.holds_nodes(group)) std::ignore = nodes.add(group, group_document(nodes.format()));
            touch(group);
            return true;
        });
    }

    /// Throws unless a group is still there. Locally its document is parsed only when it has changed.
    void require_group(const Nodes& held, const std::string& path) {
        if (path.empty()) return;
        const std::string key = join_key(path, nodes.format() == 3 ? v3_key : v2_group_key);
        const std::optional<Version> version = store->is_remote() ? std::nullopt : held.store().version(key);
        const std::scoped_lock lock(mutex_);
        if (version == group_version_) return;
        const std::optional<Document> group = held.read(path);
        if (!group || group->is_array) fail_as_lost_group(path);
        group_version_ = version.value_or("");
    }

    /// Whether a node that was just added has its name to itself. A remote store holds no folder, so there the node's
    /// group is checked now as well.
    [[nodiscard]] bool keeps_name(const Nodes& held, const std::string& path, const std::optional<Rival>& rival) const {
        const std::string group = parent_of(path);
        const bool checks_group = store->is_remote() && !group.empty();
        std::vector<std::string> paths;
        if (checks_group) paths.push_back(group);
        if (rival) paths.push_back(rival->path);
        const std::vector<Lookup> found = held.read_all(paths);
        for (const Lookup& lookup : found) {
            if (lookup.error) std::rethrow_exception(lookup.error);
        }
        if (checks_group && (!found[0].document || found[0].document->is_array)) fail_as_lost_group(group);
        const std::optional<Document> other = rival ? found.back().document : std::nullopt;
        return !other || !rival->holds_name(*other);
    }

    /// Records that a folder may hold chunks with no array, or a v2 node's attributes alone.
    void note_litter(const std::string& path) {
        const std::scoped_lock lock(mutex_);
        if (!attempt([&] { nodes.clear_litter(path); })) litter_.insert(path);
    }

    void remove_litter() {
        const std::scoped_lock lock(mutex_);
        std::erase_if(litter_, [&](const std::string& path) { return attempt([&] { nodes.clear_litter(path); }); });
    }

    const std::shared_ptr<Store> store;
    const Root root;  ///< its consolidated metadata, if any, answers for every node that it covers
    const bool writable;
    const Nodes nodes;
    Consolidator consolidator;
    std::atomic<bool> cannot_list = false;
    std::atomic<bool> is_consolidated_stale = false;  ///< a node was found that it lacks

private:
    std::unique_ptr<EnclosingStore> enclosing_;
    std::mutex mutex_;
    std::set<std::string> implicit_groups_;
    std::set<std::string> growing_;
    std::set<std::string> litter_;
    Version group_version_;  ///< of the document that `require_group` last parsed
};

Hierarchy::Hierarchy(std::unique_ptr<State> state) : state_(std::move(state)) {}
Hierarchy::~Hierarchy() = default;

std::shared_ptr<Hierarchy> Hierarchy::open(std::shared_ptr<Store> store, const Options& options, bool writable,
                                           const std::string& location) {
    auto [root, is_implicit] = find_root_or_implicit(*store, !writable && store->is_remote());
    if (writable) store->begin_writing();
    auto state = std::make_unique<State>(std::move(store), std::move(root), options, writable, location);
    if (is_implicit) state->note_implicit("");
    return std::shared_ptr<Hierarchy>(new Hierarchy(std::move(state)));
}

std::shared_ptr<Hierarchy> Hierarchy::create(std::shared_ptr<Store> store, const Options& options, const Document& root,
                                             bool replace, const std::string& location) {
    store->begin_writing();
    auto state = std::make_unique<State>(std::move(store), Root{root, std::nullopt}, options, true, location);
    if (replace) state->withdraw_root();
    try {
        create_root(*state->store, root, replace);
    } catch (const Error& error) {
        if (error.fault() != Fault::other) throw;
        bool is_done = false;
        if (!attempt([&] { is_done = finish_new_root(state->nodes, root); })) fail_as_unknown(error);
        if (!is_done) throw;
    }
    state->consolidator.note_new_group("");
    state->touch("");
    return std::shared_ptr<Hierarchy>(new Hierarchy(std::move(state)));
}

Store& Hierarchy::store() const { return *state_->store; }
int Hierarchy::format() const { return root().format; }
std::string Hierarchy::array_key(const std::string& path) const {
    return join_key(path, format() == 3 ? v3_key : v2_array_key);
}
std::string Hierarchy::attributes_key(const std::string& path) const {
    return join_key(path, format() == 3 ? v3_key : v2_attributes_key);
}
const Document& Hierarchy::root() const { return state_->root.document; }

std::optional<Document> Hierarchy::read(const std::string& path) { return read_all({&path, 1}).front().take(); }

std::optional<Document> Hierarchy::read_fresh(const std::string& path) {
    return read_all_fresh({&path, 1}).front().take();
}

std::vector<Lookup> Hierarchy::read_all(std::span<const std::string> paths) {
    const std::optional<Consolidated>& consolidated = state_->root.consolidated;
    const auto is_covered = [&](const std::string& path) { return consolidated->covers(parent_of(path)); };
    if (!consolidated || state_->is_consolidated_stale || !std::ranges::all_of(paths, is_covered)) {
        return read_all_fresh(paths);
    }
    std::vector<Lookup> lookups;
    for (const std::string& path : paths) {
        lookups.push_back(try_lookup([&] { return path.empty() ? root() : consolidated->read(path); }));
        lookups.back().is_consolidated = true;
    }
    return lookups;
}

std::vector<Lookup> Hierarchy::read_all_fresh(std::span<const std::string> paths) {
    std::vector<Lookup> lookups = state_->nodes.read_all(paths);
    // A writer that was killed before its flush leaves an array that consolidated metadata lacks. Whoever may write
    // to it next mends that.
    for (std::size_t i = 0; i < paths.size() && state_->writable; ++i) {
        const std::optional<Document>& document = lookups[i].document;
        if (document && document->is_array) state_->touch(paths[i]);
    }
    return lookups;
}

std::optional<Document> Hierarchy::read_implicit_group(const std::string& path) {
    const bool can_search = !state_->cannot_list;
    if (!state_->is_implicit(path) && !(can_search && state_->nodes.holds_nodes(path))) return std::nullopt;
    state_->note_implicit(path);
    return group_document(format());
}

Lookup Hierarchy::find_unlisted(const std::string& path) {
    try {
        if (state_->root.consolidated && !state_->is_consolidated_stale) {
            if (std::optional<Document> document = read_fresh(path)) {
                state_->is_consolidated_stale = true;
                return {std::move(document)};
            }
        }
        return {read_implicit_group(path)};
    } catch (const Error& error) {
        if (error.fault() != Fault::denied) throw;
        return {};  // some hosts deny the keys that they lack
    }
}

void Hierarchy::assume_implicit_group(const std::string& path) { state_->note_implicit(path); }

std::vector<std::string> Hierarchy::members(const std::string& path) {
    const std::optional<Consolidated>& consolidated = state_->root.consolidated;
    if (consolidated && consolidated->covers(path)) return consolidated->members(path);
    try {
        return state_->nodes.members(path);
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        state_->cannot_list = true;
        std::optional<std::vector<std::string>> names =
            consolidated ? std::nullopt : state_->consolidator.members(path);
        if (!names) throw;
        return std::move(*names);
    }
}

bool Hierarchy::has_exact_listings() const { return !state_->root.consolidated && !state_->cannot_list; }

bool Hierarchy::has_newer_entry(const std::string& path) {
    const std::optional<Document> known = state_->root.consolidated.value().read(path);
    const std::optional<Consolidated> now = find_root(store(), true).consolidated;
    return !now || !known || !same_document(now->read(path), *known);
}

bool Hierarchy::add(const std::string& path, const Document& document, const std::optional<Rival>& rival) {
    State& state = *state_;
    state.begin_change(path);
    // Another tool may have deleted a node here, and left its entry.
    bool is_listed = false;
    state.for_consolidators(path, [&](Consolidator& keeper, const std::string& at) { is_listed |= keeper.lists(at); });
    if (is_listed && read_fresh(path)) return false;
    if (is_listed) state.withdraw(path, false);

    const std::string group = parent_of(path);
    const std::shared_ptr<Store> held_store = group.empty() ? state.store : store().hold_folder(group);
    const Nodes held(*held_store, format());
    if (!store().is_remote()) state.require_group(held, group);
    state.touch(path);
    bool is_added = false;
    try {
        decide([&] { is_added = held.add(path, document); },
               [&] { return is_added = same_document(held.read(path), document); });
    } catch (const Error&) {
        attempt([&] { held.give_up(path, document); });
        throw;
    }
    if (!is_added) return false;

    const auto take_back = [&](const std::exception& cause) {
        if (!attempt([&] { erase(path); })) fail_as_unknown(cause);
    };
    try {
        is_added = state.keeps_name(held, path, rival) && !(document.is_array && held.is_being_moved(path));
    } catch (const Error& error) {
        take_back(error);
        throw;
    }
    if (!is_added) take_back(Error(Fault::exists, concat("another writer took the name of '/", path, "'")));
    if (is_added && !document.is_array) state.consolidator.note_new_group(path);
    return is_added;
}

void Hierarchy::edit(const std::string& path, const std::function<void(Document&)>& edit) {
    state_->begin_change(path);
    state_->touch(path);
    bool is_group = false;
    state_->nodes.edit(path, [&](Document& document) {
        edit(document);
        is_group = !document.is_array;
    });
    state_->touch(path, is_group);
}

void Hierarchy::expect_growth(const std::string& path) { state_->expect_growth(path); }

void Hierarchy::reshape(const std::string& path, bool shrinks, const std::function<Shape(Document&)>& reshape) {
    state_->begin_change(path);
    if (shrinks) {
        state_->withdraw(path, true);
    } else {
        state_->mark_growing();
    }
    std::optional<Shape> wanted;
    const auto set_shape = [&](Document& document) {
        wanted.reset();
        wanted = reshape(document);
        document.metadata["shape"] = *wanted;
    };
    const auto has_shape = [&] {
        const std::optional<Document> stored = wanted ? read_fresh(path) : std::nullopt;
        return stored && stored->is_array && parse_shape(*stored) == wanted;
    };
    decide([&] { edit(path, set_shape); }, has_shape);
    if (shrinks) attempt([&] { state_->flush_consolidated(); });
}

void Hierarchy::erase(const std::string& path) {
    if (path.empty()) {
        state_->require_writable();
        state_->withdraw_root();
        return erase_store(store());
    }
    state_->begin_change(path);
    state_->withdraw(path, false);
    bool is_whole = false;
    decide(
        [&] {
            erase_node(store(), path);
            is_whole = true;
        },
        [&] { return !state_->nodes.exists(path); });
    if (!is_whole) state_->note_litter(path);
}

void Hierarchy::move(const std::string& from, const std::string& to) {
    const Nodes& nodes = state_->nodes;
    if (from.empty() || to.starts_with(from + '/')) fail(Fault::other, "cannot move '/", from, "' into itself");
    for (const std::string& path : {from, to}) state_->begin_change(path);
    state_->remove_litter();
    if (!nodes.exists(from)) fail(Fault::not_found, "there is no node at '/", from, "' to move");
    state_->require_group(nodes, parent_of(to));
    if (!nodes.vacate(to)) fail(Fault::exists, "name already exists: ", to);
    for (const std::string& path : {to, from}) state_->withdraw(path, true);
    bool is_whole = false;
    try {
        decide(
            [&] {
                store().rename(from, to);
                is_whole = true;
            },
            [&] { return !nodes.exists(from) && nodes.exists(to); });
    } catch (const Error& error) {
        if (error.fault() != Fault::exists) state_->note_litter(to);
        throw;
    }
    if (!is_whole) state_->note_litter(from);
    attempt([&] { state_->flush_consolidated(); });
}

// A move that stops has put every document at `to` before it deleted any at `from`, so one of the two is whole.
void Hierarchy::take_back_move(const std::string& from, const std::string& to) {
    const Nodes& nodes = state_->nodes;
    const std::optional<Document> copy = nodes.read(to);
    const std::optional<Document> original = nodes.read(from);
    if (!copy || (original && !same_document(original, *copy))) return;  // whatever is at `to` is another writer's
    if (original && std::ranges::includes(nodes.paths_within(from), nodes.paths_within(to))) {
        attempt([&] { erase(to); });  // the error has told the program of this copy
        return;
    }
    erase(from);
    move(to, from);  // NOLINT(readability-suspicious-call-argument): it goes back
}

void Hierarchy::flush() {
    if (!state_->writable) return;
    state_->remove_litter();
    state_->flush_consolidated();
    store().sync();
}

}  // namespace h5zarr
