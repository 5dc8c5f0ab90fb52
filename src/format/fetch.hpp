#pragma once

#include <exception>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "store/store.hpp"

namespace h5zarr {

/// The outcome of fetching a document's key.
struct FetchedKey {
    std::string key;
    std::optional<Value> value;
    std::exception_ptr error;

    /// Both throw the failure, if there was one. The JSON is null where the key is absent.
    [[nodiscard]] bool exists() const;
    [[nodiscard]] Json json() const;
    [[nodiscard]] bool failed_with(Fault fault) const;
};

/// Fetches keys side by side.
std::vector<FetchedKey> fetch_all(ReadableStore& store, std::vector<std::string> keys);
FetchedKey fetch_one(ReadableStore& store, const std::string& key);

/// A v3 document; null where there is none. Consolidated metadata that follows a group's attributes in a large
/// file is not read, so that the cost does not grow with the store: an empty object stands in for it.
Json fetch_v3_head(ReadableStore& store, const std::string& key, Version* version = nullptr);

}  // namespace h5zarr
