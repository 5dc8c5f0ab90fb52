#include "store/azure/azure_store.hpp"

#include <algorithm>
#include <map>
#include <thread>

#include "store/azure/account.hpp"
#include "store/bucket/bucket_store.hpp"
#include "store/bucket/xml_api.hpp"
#include "store/keys.hpp"
#include "store/remote/fork_mutex.hpp"
#include "store/remote/remote_store.hpp"

namespace h5zarr::remote {
namespace {

/// Late enough for blobs of 5,000 MiB in one request, and for listings of names that XML cannot hold.
constexpr const char* azure_api_version = "x-ms-version: 2021-12-02";
constexpr std::uint64_t largest_blob_mib = 5000;

/// Azure drops the dots that end each part of a name, and takes a backslash for a slash, so "a./k" would be "a/k".
bool is_changed_by_azure(const std::string& name) {
    return (name + '/').find("./") != std::string::npos || name.find('\\') != std::string::npos;
}

constexpr const char* azure_name_rule = "on Azure, a name cannot end in a dot or hold a backslash";

class AzureService final : public BucketService {
public:
    AzureService(const Url& url, const Options& options)
        : BucketService(url, options),
          has_sas_in_url_(!url.query.empty()),
          sas_(has_sas_in_url_ ? checked_sas(url.query) : account_.sas) {
        if (is_changed_by_azure(object_name(""))) fail(Fault::unsupported, azure_name_rule);
    }

    void send(Request request, Done done) override {
        if (!request.is_for_bucket && is_changed_by_azure(request.target.key)) {
            if (request.method != "PUT") return done({.status = status::not_found});
            const Error error(Fault::unsupported, concat(describe(request), " failed: ", azure_name_rule));
            return done({.error = std::make_exception_ptr(error)});
        }
        if (request.method != "PUT") return Service::send(std::move(request), std::move(done));
        if (request.body.size() > largest_blob_mib << 20) {
            const Error error(Fault::unsupported, concat(describe(request), " failed: on Azure, a chunk or a shard ",
                                                         "holds at most ", largest_blob_mib, " MiB"));
            return done({.error = std::make_exception_ptr(error)});
        }
        const auto is_copy = [](const std::string& line) { return line.starts_with("x-ms-copy-source:"); };
        if (std::ranges::none_of(request.headers, is_copy)) request.headers.emplace_back("x-ms-blob-type: BlockBlob");
        Service::send(std::move(request), [done = std::move(done)](Response response) {
            // This is how "If-None-Match: *" fails.
            if (error_code(response) == "BlobAlreadyExists") response.status = status::precondition_failed;
            done(std::move(response));
        });
    }

    [[nodiscard]] std::string imitating_endpoint() const override {
        return account_.is_azure_itself() ? "" : account_.endpoint;
    }
    [[nodiscard]] std::vector<Conditions> possible_conditions() const override { return {Conditions::quoted_etags}; }
    /// The name of a piece of metadata must be an identifier of C#.
    [[nodiscard]] std::string write_ids_header() const override { return "x-ms-meta-h5zarrwrites"; }
    [[nodiscard]] std::string listing_denial() const override {
        return "that needs a SAS token with the list permission, or public access to the whole container";
    }

    std::vector<Entry> list_objects(const std::string& folder, bool deep) override {
        check_folder(folder);
        const std::string prefix = object_name(as_prefix(folder));
        const std::string query = concat("restype=container&comp=list&include=metadata", deep ? "" : "&delimiter=%2F",
                                         prefix.empty() ? "" : "&prefix=", percent_encode(prefix));
        Request request{.target = Get{.key = as_prefix(folder), .size_limit = listing_size_limit},
                        .query = query,
                        .is_for_bucket = true};
        std::vector<Entry> objects;
        while (true) {
            const Response response = exchange(request);
            if (denies_listing(response)) fail_unlistable(folder, listing_denial());
            const pugi::xml_document document = result_of(*this, request, response, "EnumerationResults");
            const pugi::xml_node page = document.document_element();
            for (const pugi::xml_node& item : page.child("Blobs")) {
                Entry entry = entry_of(item);
                // A directory with anything in it comes again as a prefix.
                if (deep || !entry.is_folder || !is_named(item, "Blob")) add_listed(std::move(entry), prefix, objects);
            }
            const std::string marker = page.child_value("NextMarker");  // even a page with no blobs may have one
            if (marker.empty()) return objects;
            const std::string next = concat(query, "&marker=", percent_encode(marker));
            if (next == request.query) {
                fail(Fault::other, "cannot list '/", folder, "': the server does not lead to the next page");
            }
            request.query = next;
        }
    }

    /// A directory can be deleted only when it is empty. One that another writer has filled again stays.
    void delete_folder_markers(const std::string& folder, std::span<const Entry> objects) override {
        if (!has_directories_) return BucketService::delete_folder_markers(folder, objects);
        std::map<std::ptrdiff_t, std::vector<std::string>, std::greater<>> by_depth;
        if (!folder.empty()) by_depth[-1].push_back(folder);
        for (const Entry& object : objects) {
            if (!object.is_folder || object.name.empty()) continue;
            by_depth[std::ranges::count(object.name, '/')].push_back(join_key(folder, object.name));
        }
        for (const auto& [depth, directories] : by_depth) {
            exchange_each(
                directories, [](const std::string& key) { return Request{.method = "DELETE", .target = Get{key}}; },
                [this](const Request& request, const Response& response) {
                    if (!is_absent(response) && response.status != status::conflict) require(request, response);
                });
        }
    }

    void copy_objects(const std::string& from, const std::string& to, std::span<const Entry> objects) override {
        const auto copy = [&](const std::string& name) {
            const std::string source = url_of({.target = Get{join_key(from, name)}});
            return Request{
                .method = "PUT", .target = Get{join_key(to, name)}, .headers = {"x-ms-copy-source: " + source}};
        };
        const auto conclude = [this](const Request& request, const Response& response) {
            // An attempt whose answer was lost may have started the copy.
            const bool was_started = response.was_retried && error_code(response) == "PendingCopyOperation";
            if (!was_started) require(request, response);
            if (was_started || response.header("x-ms-copy-status") == "pending") await_copy(request.target.key);
        };
        exchange_each(object_names(objects), copy, [&](const Request& request, const Response& response) {
            if (response.succeeded()) return conclude(request, response);
            // The source's URL holds the token too, which may have been renewed since the request was made.
            const Request renewed = copy(request.target.key.substr(as_prefix(to).size()));
            renewed.headers == request.headers ? conclude(request, response) : conclude(renewed, exchange(renewed));
        });
    }

    /// To an anonymous request, a private container is a ResourceNotFound, or a 401.
    [[nodiscard]] bool is_absent(const Response& response) const override {
        if (!Service::is_absent(response)) return false;
        const std::string code = error_code(response);
        return code != "ContainerNotFound" && code != "ResourceNotFound";
    }
    /// Whoever may read a blob is told when it is absent.
    [[nodiscard]] bool may_hide_absence(const Response& /*response*/) const override { return false; }

private:
    Entry entry_of(const pugi::xml_node& item) {
        const pugi::xml_node name = item.child("Name");
        const pugi::xml_node properties = item.child("Properties");
        const std::string_view type = properties.child_value("ResourceType");
        // On an account with no directories, blobfuse and Hadoop keep an empty blob with this mark for each.
        const bool is_directory = type == "directory" || is_true(item.child("Metadata").child_value("hdi_isfolder"));
        if (!type.empty() || is_directory) has_directories_ = true;
        const std::string_view etag = trimmed(properties.child_value("Etag"), "\"");  // a header's has quotes
        return {.name = name.attribute("Encoded").as_bool() ? percent_decode(name.child_value()) : name.child_value(),
                .is_folder = is_directory,
                .size = properties.child("Content-Length").text().as_ullong(),
                .version = etag.empty() ? "" : concat('"', etag, '"')};
    }

    [[nodiscard]] bool denies_listing(const Response& response) const {
        if (response.succeeded()) return false;
        const std::string code = error_code(response);
        return code == "AuthorizationPermissionMismatch" || code == "AuthorizationResourceTypeMismatch" ||
               (is_anonymous() &&
                (code == "ResourceNotFound" || response.is({status::unauthorized, status::forbidden})));
    }

    /// Azure may go on with a copy after it has answered. Until it ends, the target is empty.
    void await_copy(const std::string& key) {
        constexpr std::chrono::milliseconds longest_pause{500};
        std::string progress;
        auto last_moved = std::chrono::steady_clock::now();
        for (std::chrono::milliseconds pause{20};; pause = std::min(2 * pause, longest_pause)) {
            std::this_thread::sleep_for(pause);
            const Response blob = exchange_or_throw({.method = "HEAD", .target = Get{key}});
            if (blob.header("x-ms-copy-status") == "success") return;
            if (blob.header("x-ms-copy-status") != "pending") fail(Fault::other, "Azure's copy to '", key, "' failed");
            const auto now = std::chrono::steady_clock::now();
            if (blob.header("x-ms-copy-progress") != progress) last_moved = now;
            progress = blob.header("x-ms-copy-progress");
            if (now - last_moved > options().timeout * (options().retries + 1)) {
                fail(Fault::other, "Azure's copy to '", key, "' makes no progress");
            }
        }
    }

    [[nodiscard]] bool is_anonymous() const { return !has_sas_in_url_ && account_.sas.empty(); }

    [[nodiscard]] std::string url_of(const Request& request) const {
        const std::string url = concat(account_.endpoint, '/', percent_encode(bucket()),
                                       request.is_for_bucket ? "" : "/", path_and_query(request));
        const MutexLock lock(fork_mutex());
        return sas_.empty() ? url : concat(url, request.query.empty() ? '?' : '&', sas_);
    }

    Route route(const Request& request) override {
        Route route = authorities_;
        route.url = url_of(request);
        route.headers = {azure_api_version};
        return route;
    }

    /// With a hierarchical namespace, another writer's listing can fail a put.
    [[nodiscard]] bool is_transient(const Request& request, const Response& response) const override {
        return Service::is_transient(request, response) ||
               (response.status == status::conflict && error_code(response) == "BlobModifiedWhileReading");
    }

    bool reread_credentials(const Response& /*response*/) override {
        AzureAccount fresh;
        if (has_sas_in_url_ || is_anonymous() || !attempt([&] { fresh = AzureAccount::from_environment(); }))
            return false;
        const MutexLock lock(fork_mutex());
        // A token that the program has since set for another account is not for this one.
        if (fresh.endpoint != account_.endpoint || fresh.sas.empty() || fresh.sas == sas_) return false;
        sas_ = std::move(fresh.sas);
        return true;
    }

    [[nodiscard]] std::string explain(const Response& response) const override {
        const std::string code = error_code(response);
        std::string text = error_code_in_brackets(response);
        if (code == "AuthenticationFailed") return text + "; has the SAS token expired?";
        if (code == "SnapshotsPresent") return text + "; delete the blob's snapshots first, as h5zarr never does";
        const bool is_refusal = response.is({status::unauthorized, status::forbidden}) || code == "ResourceNotFound" ||
                                code == "PublicAccessNotPermitted";
        if (!is_refusal || !is_anonymous()) return text;
        return concat(text, "; the request was anonymous", account_.has_key ? ", as h5zarr takes no account key" : "",
                      ": set AZURE_STORAGE_SAS_TOKEN to what 'az storage container generate-sas' prints");
    }

    const AzureAccount account_ = AzureAccount::from_environment();
    const bool has_sas_in_url_;
    std::string sas_ GUARDED_BY(fork_mutex());
    const Route authorities_ = trusted_authorities();
    std::atomic<bool> has_directories_ = false;  ///< whether a listing has shown that folders have bare names
};

}  // namespace
}  // namespace h5zarr::remote

std::shared_ptr<h5zarr::Store> h5zarr::open_azure_store(const Url& url, const Options& options) {
    return remote::make_bucket_store(url, std::make_shared<remote::AzureService>(url, options));
}
