#include "store/remote/remote_store.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <condition_variable>
#include <set>
#include <thread>

#include "base/mutex.hpp"
#include "base/per_process.hpp"
#include "store/keys.hpp"
#include "store/memory_snapshot.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {
namespace {

/// False where the key is absent. Throws on any other answer than its value.
bool is_found(const Service& service, const Request& request, const Response& response) {
    if (response.is({status::ok, status::partial_content})) return true;
    if (service.is_absent(response)) return false;
    const char* advice = "; if this host answers 403 for keys that do not exist, set the option forbidden=missing";
    std::rethrow_exception(service.failure(request, response, service.may_hide_absence(response) ? advice : ""));
}

std::optional<Value> value_of(const Service& service, const Request& request, Response response) {
    if (!is_found(service, request, response)) return std::nullopt;
    Version version = version_of(response);
    Value value{std::move(response.body), std::move(version), response.total_size.value_or(0), response.header("etag")};
    if (const auto time = curl_getdate(response.header("last-modified").c_str(), nullptr); time >= 0)
        value.modified_at = time;
    value.came_whole = response.status == status::ok;
    return value;
}

/// Empty where the answer was lost, or has no ETag, as nginx's and Apache's have not.
Version version_stored_by(const Response& put) { return put.succeeded() ? version_of(put) : Version(); }

Request put_request(const std::string& key, const Rope& bytes) {
    check_key(key);
    return {.method = "PUT", .target = Get{key}, .body = bytes};
}

/// Keeps this process's other threads from updating a key. With `writers=one` no conditional put does that.
class KeyUpdateLock {
public:
    struct LockedKeys {
        Mutex mutex;
        std::condition_variable unlocked;
        std::set<std::string> keys GUARDED_BY(mutex);
    };

    explicit KeyUpdateLock(std::string key) : key_(std::move(key)) {
        MutexLock lock(locked_.mutex);
        while (!locked_.keys.insert(key_).second) locked_.unlocked.wait(lock);
    }
    KeyUpdateLock(const KeyUpdateLock&) = delete;
    KeyUpdateLock& operator=(const KeyUpdateLock&) = delete;
    ~KeyUpdateLock() {
        const MutexLock lock(locked_.mutex);
        locked_.keys.erase(key_);
        locked_.unlocked.notify_all();
    }

private:
    LockedKeys& locked_ = per_process<LockedKeys>();
    std::string key_;
};

bool is_document_key(const Entry& key) { return declares_node(last_name_of(key.name)); }

}  // namespace

RemoteStore::RemoteStore(std::string name, std::shared_ptr<Service> service)
    : name_(std::move(name)), service_(std::move(service)), reader_(std::make_shared<Reader>(service_)) {
    per_process<KeyUpdateLock::LockedKeys>();  // its first use must not be in a fork handler, which may store chunks
}

std::optional<Value> RemoteStore::get(const Get& request) {
    check_key(request.key);
    const Request fetch{.target = request};
    return value_of(*service_, fetch, reader_->read(fetch));
}

void RemoteStore::get_async(Get request, GetDone done) {
    const Request fetch{.target = std::move(request)};
    auto conclude = [service = service_, fetch, done = std::move(done)](Response response) {
        std::optional<Value> value;
        std::exception_ptr error;
        try {
            check_key(fetch.target.key);
            value = value_of(*service, fetch, std::move(response));
        } catch (...) {
            error = std::current_exception();
        }
        done(std::move(value), error);
    };
    if (is_valid_key(fetch.target.key)) {
        reader_->read(fetch, std::move(conclude));
    } else {
        conclude({});
    }
}

std::optional<Response> RemoteStore::read_uncached(const char* method, const std::string& key) {
    check_key(key);
    const Request fetch{.method = method, .target = Get{key}, .headers = {"Cache-Control: no-cache"}};
    Response response = reader_->read(fetch);
    return is_found(*service_, fetch, response) ? std::optional(std::move(response)) : std::nullopt;
}

bool RemoteStore::exists(const std::string& key) { return read_uncached("HEAD", key).has_value(); }

std::unique_ptr<Snapshot> RemoteStore::snapshot(const std::string& key) {
    std::optional<Value> value = get({key});
    return value ? std::make_unique<MemorySnapshot>(key, std::move(*value)) : nullptr;
}

std::optional<Version> RemoteStore::version(const std::string& key) {
    const std::optional<Value> value = get({key, {0, 0}});
    return value ? std::optional(value->version) : std::nullopt;
}

Version RemoteStore::put(const std::string& key, const Rope& bytes) {
    const Request request = put_request(key, bytes);
    before_change();
    const Response response = service_->exchange(request);
    bool is_stored = false;  // where the key cannot be read, the put's own failure says more
    if (response.error) attempt([&] { is_stored = holds_body_of(request); });
    if (!is_stored) service_->require(request, response);
    reader_->record_present(key);
    return version_stored_by(response);
}

void RemoteStore::put_async(std::string key, Rope bytes, PutDone done) {
    Request request;
    try {
        request = put_request(key, {});
        before_change();
    } catch (const Error&) {
        done({}, std::current_exception());
        return;
    }
    const Request subject = request;
    request.body = std::move(bytes);
    service_->send(std::move(request), [service = service_, subject, done = std::move(done)](const Response& response) {
        done(version_stored_by(response), response.succeeded() ? nullptr : service->failure(subject, response));
    });
}

bool RemoteStore::holds_body_of(const Request& put) {
    const std::optional<Response> stored = read_uncached("GET", put.target.key);
    return stored && put.body.equals(stored->body.view());
}

std::optional<Version> RemoteStore::replace(const Request& put, const std::optional<Response>& /*current*/) {
    return this->put(put.target.key, put.body);
}

std::optional<Version> RemoteStore::put_new(const std::string& key, const Rope& bytes) {
    check_key(key);
    before_change();
    const KeyUpdateLock lock(join_key(name_, key));
    if (!has_conditional_puts() && exists(key)) return std::nullopt;
    return replace(put_request(key, bytes), std::nullopt);
}

std::optional<Version> RemoteStore::update(const std::string& key, const Merge& merge) {
    constexpr int most_rounds = 200;
    check_key(key);
    before_change();
    const KeyUpdateLock lock(join_key(name_, key));
    for (int round = 0; round < most_rounds; ++round) {
        std::optional<Response> current = read_uncached("GET", key);
        const std::optional<Buffer> value = current ? std::optional(std::move(current->body)) : std::nullopt;
        const std::optional<Rope> next = merge(value);
        if (!next) return std::nullopt;
        if (auto version = replace(put_request(key, *next), current)) return version;
        std::this_thread::sleep_for(jittered(std::chrono::milliseconds(2 << std::min(round, 8))));
    }
    fail(Fault::other, "cannot update '", key, "': other writers changed it first ", most_rounds, " times in a row");
}

void RemoteStore::erase(std::span<const std::string> keys) {
    std::ranges::for_each(keys, check_key);
    if (keys.empty()) return;
    before_change();
    for (const std::string& key : keys) reader_->forget_present(key);
    delete_keys(keys);
}

void RemoteStore::delete_keys(std::span<const std::string> keys) { service_->delete_objects(keys); }

void RemoteStore::erase_in_order(const std::string& folder, const std::vector<Entry>& keys) {
    std::set<std::string> nodes;
    for (const Entry& key : keys) {
        if (is_document_key(key)) nodes.insert(parent_of(key.name));
    }
    // Waves by the depth of each key's node, the deepest first; and in each, documents before the rest.
    std::map<std::pair<std::ptrdiff_t, bool>, std::vector<std::string>> waves;
    for (const Entry& key : keys) {
        std::string node = parent_of(key.name);
        while (!node.empty() && !nodes.contains(node)) node = parent_of(node);
        const std::ptrdiff_t depth = std::ranges::count(as_prefix(node), '/');
        waves[{-depth, !is_document_key(key)}].push_back(join_key(folder, key.name));
    }
    for (const auto& [order, wave] : waves) {
        try {
            erase(wave);
        } catch (const Error& error) {
            const bool is_own_document_gone = order == std::pair<std::ptrdiff_t, bool>(0, true);
            if (is_own_document_gone || nodes.size() == nodes.count("") || !lost_members(folder, keys)) throw;
            fail(Fault::partial, "the delete of '/", folder, "' stopped between whole members: ", error.what());
        }
    }
}

bool RemoteStore::lost_members(const std::string& folder, const std::vector<Entry>& keys_before) {
    try {
        const auto left = std::ranges::count_if(list_deep(folder), is_document_key);
        return left > 0 && left < std::ranges::count_if(keys_before, is_document_key);
    } catch (const Error&) {
        return true;
    }
}

void fail_unlistable(const std::string& folder, const std::string& cause) {
    fail(Fault::cannot_list, "cannot list '/", folder, "': ", cause,
         ". Members still open by path. To list them, consolidate the store's metadata: write it with the option "
         "consolidate=on, or run zarr.consolidate_metadata on it");
}

}  // namespace h5zarr::remote
