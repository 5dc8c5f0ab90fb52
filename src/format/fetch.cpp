#include "format/fetch.hpp"

#include <condition_variable>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "format/document.hpp"

namespace h5zarr {
namespace {

/// A v3 document is read in ever longer heads, until one holds all that is needed. zarr-python and h5zarr write a
/// group's attributes before its consolidated metadata, so the first head is enough for a store of any size, where
/// parsing all takes about 10 us for each node. The first covers nearly every other document whole. Any longer one is
/// read at most about twice over, which does not show beside parsing it.
constexpr std::uint64_t first_head_bytes = std::uint64_t{64} << 10U;
constexpr std::uint64_t head_growth = 16;

/// The group whose document begins with `head`; null unless its attributes lie before its consolidated metadata.
Json group_before_consolidated(std::string_view head) {
    const std::string name = concat('"', v3_consolidated_member, '"');
    const std::size_t at = head.find(name);
    const std::size_t value = at == std::string_view::npos ? at : head.find_first_not_of(": \t\r\n", at + name.size());
    if (value == std::string_view::npos || head[value] != '{') return nullptr;
    try {
        // This parses only if the name was a key of the outermost object.
        Json group = parse_json(concat(head.substr(0, value), "{}}"));
        if (!group.contains("attributes") || group.contains("shape")) return nullptr;
        group.emplace("zarr_format", 3);
        group.emplace("node_type", "group");
        return group;
    } catch (const Error&) {
        return nullptr;
    }
}

}  // namespace

bool FetchedKey::exists() const {
    if (error) std::rethrow_exception(error);
    return value.has_value();
}

Json FetchedKey::json() const { return exists() && value ? parse_stored(key, value->bytes.view()) : Json(); }

bool FetchedKey::failed_with(Fault fault) const {
    try {
        if (error) std::rethrow_exception(error);
    } catch (const Error& failure) {
        return failure.fault() == fault;
    }
    return false;
}

std::vector<FetchedKey> fetch_all(ReadableStore& store, std::vector<std::string> keys) {
    std::vector<FetchedKey> results(keys.size());
    struct {
        Mutex mutex;
        std::condition_variable arrived;
        std::size_t count GUARDED_BY(mutex) = 0;
    } answers;
    for (std::size_t i = 0; i < keys.size(); ++i) {
        const auto done = [&, i](std::optional<Value> value, std::exception_ptr error) {
            const MutexLock lock(answers.mutex);
            results[i].value = std::move(value);
            results[i].error = std::move(error);
            if (++answers.count == results.size()) answers.arrived.notify_one();
        };
        results[i].key = std::move(keys[i]);
        try {
            store.get_async({.key = results[i].key, .size_limit = max_document_bytes}, done);
        } catch (...) {
            done(std::nullopt, std::current_exception());
        }
    }
    MutexLock lock(answers.mutex);
    while (answers.count < results.size()) answers.arrived.wait(lock);
    return results;
}

FetchedKey fetch_one(ReadableStore& store, const std::string& key) {
    return {key, store.get({.key = key, .size_limit = max_document_bytes}), nullptr};
}

Json fetch_v3_head(ReadableStore& store, const std::string& key, Version* version) {
    for (std::uint64_t length = first_head_bytes; length < max_document_bytes; length *= head_growth) {
        const std::optional<Value> head = store.get({.key = key, .range = {.length = length}});
        if (!head) return nullptr;
        if (version != nullptr) *version = head->version;
        if (head->bytes.size() < length) return parse_stored(key, head->bytes.view());
        if (Json group = group_before_consolidated(text_of(head->bytes.view())); !group.is_null()) return group;
    }
    return fetch_one(store, key).json();
}

}  // namespace h5zarr
