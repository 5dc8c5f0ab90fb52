#include "format/recording_store.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "format/document.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t most_records = 64;
constexpr std::size_t most_recorded_bytes = std::size_t{256} << 10U;

/// The keys of v2's and NCZarr's documents begin with a period, and no chunk's does.
bool is_document_key(const std::string& key) {
    const std::string_view name = last_name_view(key);
    return name == v3_key || name.starts_with('.');
}

std::optional<std::string_view> text_in(const std::optional<Value>& value) {
    return value ? std::optional(text_of(value->bytes.view())) : std::nullopt;
}

}  // namespace

void RecordingStore::give_up() {
    const MutexLock lock(mutex_);
    is_complete_ = false;
}

std::optional<Value> RecordingStore::get(const Get& request) {
    if (!is_document_key(request.key)) return inner_->get(request);
    try {
        std::optional<Value> value = inner_->get(request);
        const std::optional<std::string_view> text = text_in(value);
        const MutexLock lock(mutex_);
        if (const auto known = records_.find(request.key); known != records_.end()) {
            is_complete_ = is_complete_ && known->second.bytes == text;
            return value;
        }
        bytes_ += text ? text->size() : 0;
        is_complete_ = is_complete_ && bytes_ <= most_recorded_bytes && records_.size() < most_records;
        if (is_complete_) records_.emplace(request.key, Record{request, std::optional<std::string>(text)});
        return value;
    } catch (...) {
        give_up();
        throw;
    }
}

std::vector<Entry> RecordingStore::list(const std::string& folder) {
    give_up();
    return inner_->list(folder);
}

std::optional<std::size_t> RecordingStore::recorded_count() {
    const MutexLock lock(mutex_);
    return is_complete_ ? std::optional(records_.size()) : std::nullopt;
}

bool RecordingStore::mentions(std::string_view text) {
    const MutexLock lock(mutex_);
    return std::ranges::any_of(records_, [&](const auto& entry) {
        const std::optional<std::string>& bytes = entry.second.bytes;
        return bytes && ::memmem(bytes->data(), bytes->size(), text.data(), text.size()) != nullptr;
    });
}

bool RecordingStore::resume(std::shared_ptr<ReadableStore> inner) {
    inner_ = std::move(inner);
    const MutexLock lock(mutex_);
    const auto is_unchanged = [&](const auto& entry) {
        return text_in(inner_->get(entry.second.request)) == entry.second.bytes;
    };
    try {
        return std::ranges::all_of(records_, is_unchanged);
    } catch (const Error&) {
        return false;
    }
}

}  // namespace h5zarr
