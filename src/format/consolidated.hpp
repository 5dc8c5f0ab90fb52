#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/zarr_format.hpp"

namespace h5zarr {

/// One group's consolidated metadata, in memory: v2's .zmetadata, or the member of a v3 group's document. Paths
/// are relative to that group. In v2 it holds the group's own documents too.
class Consolidated {
public:
    /// Takes the JSON stored at the group's key. Nothing where that holds no consolidated metadata that we know,
    /// unless `create` says to start it.
    static std::optional<Consolidated> in(Json stored, int format, bool create = false);

    [[nodiscard]] const Json& stored() const { return stored_; }

    [[nodiscard]] bool contains(const std::string& path) const { return format_->has_entry(entries(), path); }
    /// Whether it describes a group, and so its members.
    [[nodiscard]] bool covers(const std::string& group) const;
    /// Throws where the node's entry is damaged. A path with no entry, but with entries below it, is a group.
    [[nodiscard]] std::optional<Document> read(const std::string& path) const;
    [[nodiscard]] std::vector<std::string> members(const std::string& path) const;

    /// Both return whether anything changed. A node whose group is not listed is not put.
    bool put(const std::string& path, const Document& document);
    bool erase_tree(const std::string& path);

    /// The paths that are being moved or resized, and that must be looked up in the store. Other readers ignore this.
    [[nodiscard]] std::vector<std::string> pending() const;
    bool set_pending(const std::string& path, bool is_pending);

private:
    Consolidated(Json stored, int format) : stored_(std::move(stored)), format_(&ZarrFormat::of(format)) {}

    [[nodiscard]] const Json& body() const { return format_->consolidated_in(stored_); }
    Json& body() { return format_->consolidated_in(stored_); }
    [[nodiscard]] const Json& entries() const { return member(body(), "metadata"); }

    Json stored_;
    const ZarrFormat* format_;
};

}  // namespace h5zarr
