#include "store/s3/s3_service.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "store/bucket/conditions.hpp"
#include "store/bucket/xml_api.hpp"
#include "store/s3/multipart.hpp"

namespace h5zarr::remote {
namespace {

constexpr std::size_t most_keys_in_a_delete = 1000;

/// XML changes or forbids control characters.
bool is_valid_in_xml(const std::string& key) {
    return is_utf8(key) && std::ranges::none_of(key, [](unsigned char c) { return c < ' '; });
}

std::string checksum_header(const Rope& body) { return "x-amz-checksum-crc32c: " + crc32c_in_base64(body); }

bool is_copy(const Request& request) {
    return std::ranges::any_of(request.headers,
                               [](const auto& line) { return line.starts_with("x-amz-copy-source:"); });
}

/// S3 sends "200 OK" before it has copied or joined anything. If that fails, an error follows, or only blanks.
bool has_failed_after_ok(const Request& request, const Response& response) {
    const bool joins_parts = request.method == "POST" && request.query.starts_with("uploadId=");
    if (response.status != status::ok || !(joins_parts || is_copy(request))) return false;
    const bool has_result = std::string_view(parse_xml(response).document_element().name()).ends_with("Result");
    return !has_result && status_of_late_error(response) == status::bad_gateway;
}

}  // namespace

bool is_signed_wrongly(const std::string& query, unsigned version) {
    return version >= 0x080e00 && version < 0x081300 && query.find("%2B") != std::string::npos;
}

S3Service::S3Service(const Url& url, S3Settings settings, const Options& options)
    : BucketService(url, options),
      settings_(std::move(settings)),
      signer_(settings_, options),
      is_aws_(settings_.endpoint.empty() || is_aws_s3(settings_.endpoint)),
      sends_checksums_(settings_.sends_checksums) {}

std::string S3Service::imitating_endpoint() const { return is_aws_ ? "" : settings_.endpoint; }

// In the callbacks below, `this` lives on in each request that is in flight.

void S3Service::send(Request request, Done done) {
    if (request.method == "PUT" && !is_copy(request)) {
        upload(request, request.body.size() >= multipart_threshold, sends_checksums_, std::move(done));
    } else if (request.only_reads() && signer_.reads_anonymously_first()) {
        read_anonymously_first(request, std::move(done));
    } else {
        Service::send(std::move(request), std::move(done));
    }
}

void S3Service::read_anonymously_first(const Request& request, Done done) {
    Request anonymous = request;
    anonymous.is_anonymous = true;
    Service::send(std::move(anonymous), [this, request, done = std::move(done)](Response response) {
        if (!response.may_refuse_credentials()) return done(std::move(response));
        Service::send(request, [this, done](Response with_keys) {
            // A role may be denied a public bucket, in which only an absent key was refused.
            if (with_keys.succeeded() || is_absent(with_keys)) signer_.sign_all_reads();
            done(std::move(with_keys));
        });
    });
}

void S3Service::upload(const Request& put, bool in_parts, bool with_checksum, Done done) {
    if (in_parts || (with_checksum && !is_aws_)) {
        done = [this, put, in_parts, with_checksum, done = std::move(done)](Response response) {
            const bool drops_checksum = with_checksum && !is_aws_ && may_refuse_header(response);
            const bool drops_parts = !drops_checksum && in_parts && response.status == status::not_implemented;
            if (!drops_checksum && !drops_parts) return done(std::move(response));
            const bool was_retried = response.was_retried;
            const auto conclude = [this, drops_checksum, was_retried, done](Response plainer) {
                if (drops_checksum && plainer.succeeded()) sends_checksums_ = false;
                plainer.was_retried = plainer.was_retried || was_retried;
                done(std::move(plainer));
            };
            upload(put, in_parts && !drops_parts, with_checksum && !drops_checksum, conclude);
        };
    }
    if (in_parts) return put_in_parts(*this, put, with_checksum, std::move(done));
    Request whole = put;
    if (with_checksum) whole.headers.push_back(checksum_header(put.body));
    Service::send(std::move(whole), std::move(done));
}

Response S3Service::put_conditionally(const Request& put) {
    const bool in_parts = put.body.size() >= multipart_threshold && has_conditions_on_parts();
    return wait_for_response([&](Done done) { upload(put, in_parts, sends_checksums_, std::move(done)); });
}

bool S3Service::has_conditions_on_parts() {
    if (is_aws_) return true;
    struct Learnt {
        std::map<std::string, bool> by_endpoint GUARDED_BY(fork_mutex());
    };
    static auto* const learnt = new Learnt;  // leaked, for use at exit
    {
        const MutexLock lock(fork_mutex());
        const auto known = learnt->by_endpoint.find(settings_.endpoint);
        if (known != learnt->by_endpoint.end()) return known->second;
    }
    const auto in_parts = [this](const Request& put) {
        return wait_for_response([&](Done done) { put_in_parts(*this, put, false, std::move(done)); });
    };
    const bool has_them = try_conditions(*this, in_parts) == learn_conditions(*this);
    const MutexLock lock(fork_mutex());
    return learnt->by_endpoint[settings_.endpoint] = has_them;
}

std::vector<Entry> S3Service::list_objects(const std::string& folder, bool deep) {
    return list_objects_v2(*this, folder, deep, "encoding-type=url&");
}

void S3Service::delete_keys(std::span<const std::string> keys) {
    while (!keys.empty()) {
        const auto batch = keys.first(std::min(keys.size(), most_keys_in_a_delete));
        if (batch.size() == 1 || !delete_batch(batch)) delete_objects(batch);
        keys = keys.subspan(batch.size());
    }
}

bool S3Service::delete_batch(std::span<const std::string> keys) {
    if (!std::ranges::all_of(keys, is_valid_in_xml)) return false;
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("Delete");
    list.append_child("Quiet").text() = "true";
    for (const std::string& key : keys)
        list.append_child("Object").append_child("Key").text() = object_name(key).c_str();
    Request request{.method = "POST", .target = Get{keys.front()}, .query = "delete=", .is_for_bucket = true};
    request.body = xml_body(document);
    request.headers = {"Content-Type: application/xml", checksum_header(request.body)};
    const Response response = exchange(request);
    if (response.is({status::bad_request, status::not_allowed, status::not_implemented})) return false;
    result_of(*this, request, response, "DeleteResult");
    return true;
}

void S3Service::copy_objects(const std::string& from, const std::string& to, std::span<const Entry> objects) {
    std::vector<std::string> whole;
    for (const Entry& object : objects) {
        const bool is_copied = object.size >= multipart_threshold &&
                               copy_in_parts(*this, join_key(from, object.name), join_key(to, object.name));
        if (!is_copied) whole.push_back(object.name);
    }
    copy_whole_objects(*this, "x-amz-copy-source", from, to, whole);
}

bool S3Service::has_credentials_for(const Request& request) {
    const S3Signer::State state = signer_.prepare(request);
    if (state == S3Signer::State::has_new_keys) note_new_credentials();
    return state != S3Signer::State::fetching;
}

Route S3Service::route(const Request& request) {
    Route route = settings_.authorities;
    route.url = settings_.bucket_url(bucket()) + path_and_query(request);
    if (request.is_anonymous || signer_.keys().access_key.empty()) return route;
    if (!request.query.empty()) {
        const curl_version_info_data* curl = curl_version_info(CURLVERSION_NOW);
        if (is_signed_wrongly(request.query, curl->version_num)) {
            fail(Fault::unsupported, request.is_for_bucket ? "cannot list '/" : "cannot upload '/", request.target.key,
                 "': libcurl ", curl->version,
                 " signs a '+' in a name or in a server's token wrongly, as all of 8.14 to 8.18 do. Use 8.19 or later");
        }
    }
    route.headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"};
    if (settings_.requester_pays) route.headers.emplace_back("x-amz-request-payer: requester");
    signer_.keys().sign(route, settings_.region, "s3");
    return route;
}

bool S3Service::redirect(const Request& request, const Response& response, Route& route) {
    if (!response.is({status::moved, status::temporary_redirect, status::bad_request})) return false;
    std::string region = response.header("x-amz-bucket-region");
    if (region.empty()) region = find_named(parse_xml(response), "Region").child_value();
    // Keys belong to one partition.
    if (!is_host_label(region) || (is_aws_ && aws_domain(region) != aws_domain(settings_.region))) return false;
    settings_.region = region;
    Route next = this->route(request);
    if (next.url == route.url && next.signing_scope == route.signing_scope) return false;
    route = std::move(next);
    return true;
}

bool S3Service::is_transient(const Request& request, const Response& response) const {
    if (signer_.is_failed_renewal(response.error)) return true;
    // A conflict is a race between conditional writes.
    if (response.status == status::conflict || Service::is_transient(request, response)) return true;
    if (has_failed_after_ok(request, response)) return true;
    if (response.status != status::bad_request && (request.method == "GET" || response.body.size() == 0)) return false;
    const std::string code = error_code(response);
    // Whatever renews expired keys may be about to write them. A wrong checksum means damage on the way.
    return code == "RequestTimeout" || code == "InternalError" || code == "SlowDown" || code == "ExpiredToken" ||
           code == "BadDigest" || code == "XAmzContentChecksumMismatch";
}

bool S3Service::is_absent(const Response& response) const {
    return Service::is_absent(response) && error_code(response) != "NoSuchBucket";
}

bool S3Service::may_hide_absence(const Response& response) const {
    if (!Service::may_hide_absence(response) || signer_.has_failed()) return false;
    const std::string code = error_code(response);
    return code.empty() || code == "AccessDenied";
}

std::string S3Service::explain(const Response& response) const {
    std::string text = error_code_in_brackets(response);
    if (!response.may_refuse_credentials()) return text;
    const std::string about_keys =
        response.status == status::forbidden || error_code(response) == "ExpiredToken" ? signer_.explain() : "";
    const bool may_charge = about_keys.empty() && !settings_.requester_pays && error_code(response) == "AccessDenied";
    return text +
           (may_charge ? "; if the bucket makes the requester pay, set AWS_REQUEST_PAYER=requester" : about_keys);
}

}  // namespace h5zarr::remote
