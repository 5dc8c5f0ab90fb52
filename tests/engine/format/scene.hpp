#pragma once

#include <memory>
#include <string>

#include "format/hierarchy.hpp"
#include "format/metadata.hpp"
#include "store/open.hpp"
#include "support/faulty_store.hpp"
#include "support/temporary_folder.hpp"

namespace h5zarr::testing {

/// A remote host with no listing.
class UnlistedStore : public WatchedStore {
public:
    using WatchedStore::WatchedStore;
    [[nodiscard]] bool is_remote() const override { return true; }

protected:
    void before(StoreCall call, const std::string& /*key*/) override {
        if (call == StoreCall::list) fail(Fault::cannot_list, "the host cannot list");
    }
};

/// A store in a temporary folder, with the array /top and the group /g, which holds the array /g/a. Each array has
/// one chunk.
struct Scene {
    explicit Scene(int its_format, bool consolidate = false) : format(its_format) {
        const auto maker = Hierarchy::create(store, {.consolidate = consolidate}, group(), false);
        maker->add("g", group());
        for (const std::string path : {"top", "g/a"}) {
            maker->add(path, array(4));
            put(chunk(path), "old!");
        }
        maker->flush();
    }

    [[nodiscard]] Document group() const { return group_document(format); }
    [[nodiscard]] Document array(Index length) const {
        Document document =
            array_document({.format = format, .shape = {length}, .chunk_shape = {length}, .codecs = {{"bytes"}}});
        document.attributes["length"] = length;
        return document;
    }
    [[nodiscard]] std::string chunk(const std::string& path) const { return path + (format == 3 ? "/c/0" : "/0"); }
    [[nodiscard]] std::string array_key(const std::string& path) const {
        return join_key(path, document_key(array(1)));
    }

    void put(const std::string& key, std::string_view text) const { store->put(key, bytes_of(text)); }
    /// Empty where the key is absent.
    [[nodiscard]] std::string get(const std::string& key) const {
        const std::optional<Value> value = store->get({key});
        return value ? std::string(text_of(value->bytes.view())) : "";
    }

    [[nodiscard]] std::shared_ptr<Hierarchy> writer() const { return Hierarchy::open(store, {}, true); }
    /// A reader that trusts consolidated metadata.
    [[nodiscard]] std::shared_ptr<Hierarchy> remote_reader(const std::string& path = "") const {
        const auto remote = std::make_shared<FaultyStore>(open_store(join_key(folder / "s.zarr", path), {}));
        remote->pretend_remote();
        return Hierarchy::open(remote, {}, false);
    }

    int format;
    TemporaryFolder folder;
    std::shared_ptr<Store> store = open_store(folder / "s.zarr", {});
};

/// Every node below a group, one a line, with its shape and attributes.
inline std::string outline(Hierarchy& hierarchy, const std::string& path = "") {
    const std::optional<Document> document = hierarchy.read(path);
    if (!document) return "";
    std::string text =
        concat('/', path, ' ', member(document->metadata, "shape").dump(), document->attributes.dump(), '\n');
    if (document->is_array) return text;
    for (const std::string& name : hierarchy.members(path)) text += outline(hierarchy, join_key(path, name));
    return text;
}

}  // namespace h5zarr::testing
