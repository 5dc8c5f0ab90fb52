#include "store/s3/s3_service.hpp"

#include "store/remote/xml.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {

std::string s3_error_code(const Response& response) {
    const std::string code = find_named(find_named(parse_xml(response), "Error"), "Code").child_value();
    return code.empty() || is_host_label(lower_case(code)) ? code : "UnknownError";
}

S3Service::S3Service(std::string bucket, std::string prefix, S3Settings settings, const Options& options)
    : Service(options),
      bucket_(std::move(bucket)),
      prefix_(std::move(prefix)),
      settings_(std::move(settings)),
      signed_(trusted_authorities()) {
    if (!settings_.ca_file.empty()) signed_.ca_file = settings_.ca_file;
    if (settings_.access_key.empty()) return;
    signed_.user = settings_.access_key;
    signed_.password = settings_.secret_key;
    signed_.headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"};
    if (!settings_.session_token.empty()) signed_.headers.push_back("x-amz-security-token: " + settings_.session_token);
}

Route S3Service::route(const Request& request) {
    Route route = signed_;
    route.url = settings_.bucket_url(bucket_);
    route.url += request.query.empty() ? encode_path(object_name(request.target.key)) : '?' + request.query;
    if (!route.user.empty()) route.signing_region = settings_.region;
    return route;
}

bool S3Service::redirect(const Request& request, const Response& response, Route& route) {
    if (!response.is({status::moved, status::temporary_redirect, status::bad_request})) return false;
    std::string region = response.header("x-amz-bucket-region");
    if (region.empty()) region = find_named(parse_xml(response), "Region").child_value();
    if (!is_host_label(region)) return false;
    settings_.region = region;
    Route next = this->route(request);
    if (next.url == route.url && next.signing_region == route.signing_region) return false;
    route = std::move(next);
    return true;
}

bool S3Service::is_transient(const Request& request, const Response& response) const {
    // A conflict is a race between conditional writes. A copy or a batch delete can fail after its "200 OK".
    if (response.status == status::conflict || Service::is_transient(request, response)) return true;
    if (response.status != status::bad_request && (request.method == "GET" || response.body.size() == 0)) return false;
    const std::string code = s3_error_code(response);
    return code == "RequestTimeout" || code == "InternalError" || code == "SlowDown";
}

bool S3Service::is_absent(const Response& response) const {
    return Service::is_absent(response) && s3_error_code(response) != "NoSuchBucket";
}

std::string S3Service::explain(const Response& response) const {
    const std::string code = s3_error_code(response);
    std::string text = code.empty() ? "" : concat(" (", code, ")");
    if (response.status == status::forbidden && !settings_.why_anonymous.empty()) {
        text += "; the request was anonymous, as " + settings_.why_anonymous;
    }
    return text;
}

}  // namespace h5zarr::remote
