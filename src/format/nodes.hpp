#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/document.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// The outcome of reading one of several documents: the document, a failure, or neither where there is no node.
struct Lookup {
    std::optional<Document> document;
    std::exception_ptr error;
};

/// The documents of a store's nodes in their own keys, with no thought of consolidated metadata. Hierarchy says
/// what each call does. Any thread may call.
class Nodes {
public:
    Nodes(Store& store, int format) : store_(store), format_(format) {}

    [[nodiscard]] Store& store() const { return store_; }
    [[nodiscard]] int format() const { return format_; }

    [[nodiscard]] std::optional<Document> read(const std::string& path) const;
    [[nodiscard]] std::vector<Lookup> read_all(std::span<const std::string> paths) const;
    /// The folders in a group's folder, sorted.
    [[nodiscard]] std::vector<std::string> members(const std::string& path) const;

    [[nodiscard]] bool add(const std::string& path, const Document& document) const;
    void edit(const std::string& path, const std::function<void(Document&)>& change) const;
    /// Deletes what a killed writer left where a node is to be moved. False if there is a node.
    [[nodiscard]] bool vacate(const std::string& path) const;

private:
    [[nodiscard]] bool exists(const std::string& path) const;
    [[nodiscard]] bool claim_v2(const std::string& path, const Json& attributes) const;
    [[nodiscard]] bool clear_leftover_chunks(const std::string& path) const;
    void edit_v2(const std::string& path, const std::function<void(Document&)>& change) const;

    Store& store_;
    int format_;
};

/// The key that makes a node what it is.
const char* document_key(const Document& document);

/// The path of a node's group; "" for the root itself.
std::string parent_of(const std::string& path);

/// Runs a read, and keeps its failure.
Lookup try_lookup(const std::function<std::optional<Document>()>& read);

}  // namespace h5zarr
