#include "store/remote/remote_store.hpp"

#include <algorithm>
#include <set>
#include <thread>

#include "store/immediate_store.hpp"
#include "store/keys.hpp"

namespace h5zarr::remote {
namespace {

constexpr const char* if_absent = "If-None-Match: *";

std::optional<Value> value_of(const Service& service, const Request& request, Response response) {
    if (response.is({status::ok, status::partial_content})) {
        return Value{std::move(response.body), response.header("etag"), response.total_size};
    }
    const bool is_forbidden = response.status == status::forbidden;
    if (service.is_absent(response) || (is_forbidden && service.options().forbidden_is_missing)) return std::nullopt;
    const char* advice = "; if this host answers 403 for keys that do not exist, set the option forbidden=missing";
    std::rethrow_exception(service.failure(request, response, is_forbidden ? advice : ""));
}

Request put_request(const std::string& key, ByteView bytes) {
    check_key(key);
    return {.method = "PUT", .target = Get{key}, .body = bytes};
}

}  // namespace

std::optional<Value> RemoteStore::get(const Get& request) {
    check_key(request.key);
    const Request fetch{.target = request};
    return value_of(service(), fetch, service().exchange(fetch));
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
        service().send(fetch, std::move(conclude));
    } else {
        conclude({});
    }
}

std::optional<Value> RemoteStore::get_uncached(const std::string& key) {
    check_key(key);
    const Request fetch{.target = Get{key}, .headers = {"Cache-Control: no-cache"}};
    return value_of(service(), fetch, service().exchange(fetch));
}

bool RemoteStore::exists(const std::string& key) {
    check_key(key);
    const Request probe{.method = "HEAD", .target = Get{key}};
    return value_of(service(), probe, service().exchange(probe)).has_value();
}

std::unique_ptr<Snapshot> RemoteStore::snapshot(const std::string& key) { return snapshot_of(key, get({key})); }

void RemoteStore::put(const std::string& key, ByteView bytes) {
    const Request request = put_request(key, bytes);
    service().require(request, service().exchange(request));
}

void RemoteStore::put_async(std::string key, Buffer bytes, PutDone done) {
    Request request;
    try {
        request = put_request(key, {});
    } catch (const Error&) {
        done(std::current_exception());
        return;
    }
    const Request subject = request;
    request.own_body(std::move(bytes));
    service().send(std::move(request), [service = service_, subject, done = std::move(done)](const Response& response) {
        done(response.succeeded() ? nullptr : service->failure(subject, response));
    });
}

bool RemoteStore::put_if(const std::string& key, ByteView bytes, const std::string& condition) {
    Request request = put_request(key, bytes);
    if (!condition.empty()) request.headers.push_back(condition);
    const Response response = service().exchange(request);
    const bool was_deleted = condition.starts_with("If-Match") && service().is_absent(response);
    if (response.status != status::precondition_failed && !was_deleted) {
        service().require(request, response);
        return true;
    }
    if (!response.was_retried) return false;
    // What broke the condition may be our own first attempt, whose answer was lost.
    const auto current = get_uncached(key);
    return current && std::ranges::equal(current->bytes.view(), bytes);
}

bool RemoteStore::put_new(const std::string& key, ByteView bytes) { return put_if(key, bytes, if_absent); }

void RemoteStore::update(const std::string& key, const Merge& merge) {
    constexpr int most_rounds = 200;
    for (int round = 0; round < most_rounds; ++round) {
        std::optional<Value> current = get_uncached(key);
        std::string condition = if_absent;
        if (current) {
            const bool is_strong = !current->version.empty() && !current->version.starts_with("W/");
            condition = is_strong ? "If-Match: " + current->version : "";
        }
        const auto next = merge(current ? std::optional(std::move(current->bytes)) : std::nullopt);
        if (!next || put_if(key, next->view(), condition)) return;
        std::this_thread::sleep_for(jittered(std::chrono::milliseconds(2 << std::min(round, 8))));
    }
    fail(Fault::other, "cannot update '", key, "': other writers changed it first ", most_rounds, " times in a row");
}

void RemoteStore::for_each_key(std::span<const std::string> keys,
                               const std::function<Request(const std::string&)>& make,
                               const std::function<void(const Request&, const Response&)>& check) {
    const std::size_t slice = std::size_t{16} * service().options().requests;
    for (std::size_t first = 0; first < keys.size(); first += slice) {
        std::vector<Request> requests;
        for (const auto& key : keys.subspan(first, std::min(slice, keys.size() - first))) requests.push_back(make(key));
        const std::vector<Response> responses = service().exchange_all(requests);
        for (std::size_t i = 0; i < requests.size(); ++i) check(requests[i], responses[i]);
    }
}

void RemoteStore::erase(std::span<const std::string> keys) {
    std::ranges::for_each(keys, check_key);
    for_each_key(
        keys, [](const std::string& key) { return Request{.method = "DELETE", .target = Get{key}}; },
        [this](const Request& request, const Response& response) {
            if (!service().is_absent(response)) service().require(request, response);
        });
}

void RemoteStore::erase_in_order(const std::string& folder, const std::vector<Entry>& keys) {
    std::set<std::string> nodes;
    for (const Entry& key : keys) {
        if (is_document_name(last_name_of(key.name))) nodes.insert(parent_of(key.name));
    }
    // Waves by the depth of each key's node, the deepest first; and in each, documents before the rest.
    std::map<std::pair<std::ptrdiff_t, bool>, std::vector<std::string>> waves;
    for (const Entry& key : keys) {
        std::string node = parent_of(key.name);
        while (!node.empty() && !nodes.contains(node)) node = parent_of(node);
        const std::ptrdiff_t depth = std::ranges::count(as_prefix(node), '/');
        waves[{-depth, !is_document_name(last_name_of(key.name))}].push_back(join_key(folder, key.name));
    }
    for (const auto& [order, wave] : waves) erase(wave);
}

void fail_unlistable(const std::string& folder, const std::string& cause) {
    fail(Fault::cannot_list, "cannot list '/", folder, "': ", cause,
         ". Members still open by path. To list them, consolidate the store's metadata: write it with the option "
         "consolidate=on, or run zarr.consolidate_metadata on it");
}

}  // namespace h5zarr::remote
