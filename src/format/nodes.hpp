#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "format/document.hpp"
#include "store/keys.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// The outcome of reading one of several documents: the document, a failure, or neither where there is no node.
struct Lookup {
    std::optional<Document> document;
    std::exception_ptr error;
    Version version{};             ///< of the document's key, in a local store
    bool is_consolidated = false;  ///< it came from consolidated metadata, which may be stale

    /// The document, or else throws the failure.
    std::optional<Document> take() {
        if (error) std::rethrow_exception(error);
        return std::move(document);
    }
};

/// The documents of a store's nodes in their own keys, with no thought of consolidated metadata. Hierarchy says
/// what each call does. Any thread may call.
class Nodes {
public:
    Nodes(Store& store, int format) : store_(store), format_(format) {}

    [[nodiscard]] Store& store() const { return store_; }
    [[nodiscard]] int format() const { return format_; }

    [[nodiscard]] std::optional<Document> read(const std::string& path) const;
    [[nodiscard]] bool exists(const std::string& path) const;
    [[nodiscard]] std::vector<Lookup> read_all(std::span<const std::string> paths) const;
    /// The folders in a group's folder, sorted.
    [[nodiscard]] std::vector<std::string> members(const std::string& path) const;
    /// Whether another writer is copying chunks into a folder, or out of it, for a move.
    [[nodiscard]] bool is_being_moved(const std::string& path) const;
    /// Whether any node lies below a folder. False on a host that cannot list.
    [[nodiscard]] bool holds_nodes(const std::string& path) const;
    /// The paths of a node and of all nodes below it, relative to it.
    [[nodiscard]] std::set<std::string> paths_within(const std::string& path) const;

    [[nodiscard]] bool add(const std::string& path, const Document& document) const;
    /// Deletes what an `add` that failed has left.
    void give_up(const std::string& path, const Document& document) const;
    void edit(const std::string& path, const std::function<void(Document&)>& change) const;
    /// Deletes what a killed writer left where a node is to be moved. False if there is a node.
    [[nodiscard]] bool vacate(const std::string& path) const;
    /// Deletes the chunks, at any depth, that our own delete or move has left in a folder that holds nothing else.
    void clear_litter(const std::string& path) const;

private:
    [[nodiscard]] std::optional<Document> read_local(const std::string& path, Version& version) const;
    [[nodiscard]] bool claim_v2(const std::string& path, const Json& attributes) const;
    [[nodiscard]] bool clear_leftover_chunks(const std::string& path) const;
    void edit_v2(const std::string& path, const std::function<void(Document&)>& change) const;

    Store& store_;
    int format_;
};

/// The key that makes a node what it is.
const char* document_key(const Document& document);

/// Whether a path is a group's own, or below it.
bool is_within(const std::string& path, const std::string& group);

/// Runs a read, and keeps its failure.
Lookup try_lookup(const std::function<std::optional<Document>()>& read);

}  // namespace h5zarr
