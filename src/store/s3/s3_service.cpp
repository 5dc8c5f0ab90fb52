#include "store/s3/s3_service.hpp"

#include <tuple>

#include "store/remote/fork_mutex.hpp"
#include "store/remote/xml.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {

bool is_signed_wrongly(const std::string& query, unsigned version) {
    return version >= 0x080e00 && version < 0x081300 && query.find("%2B") != std::string::npos;
}

std::string s3_error_code(const Response& response) {
    const std::string code = find_named(find_named(parse_xml(response), "Error"), "Code").child_value();
    return code.empty() || is_host_label(lower_case(code)) ? code : "UnknownError";
}

S3Service::S3Service(std::string bucket, std::string prefix, S3Settings settings, const Options& options)
    : Service(options),
      bucket_(std::move(bucket)),
      prefix_(std::move(prefix)),
      settings_(std::move(settings)),
      unsigned_(trusted_authorities()) {
    if (!settings_.ca_file.empty()) unsigned_.ca_file = settings_.ca_file;
}

Route S3Service::route(const Request& request) {
    Route route = unsigned_;
    route.url = settings_.bucket_url(bucket_);
    route.url += request.query.empty() ? encode_path(object_name(request.target.key)) : '?' + request.query;
    if (settings_.access_key.empty()) return route;
    if (!request.query.empty()) {
        const curl_version_info_data* curl = curl_version_info(CURLVERSION_NOW);
        if (is_signed_wrongly(request.query, curl->version_num)) {
            fail(Fault::unsupported, "cannot list '/", request.target.key, "': libcurl ", curl->version,
                 " signs a '+' in a name or in a page's token wrongly, as all of 8.14 to 8.18 do. Use 8.19 or later");
        }
    }
    route.user = settings_.access_key;
    route.password = settings_.secret_key;
    route.signing_region = settings_.region;
    route.headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"};
    if (!settings_.session_token.empty()) route.headers.push_back("x-amz-security-token: " + settings_.session_token);
    return route;
}

bool S3Service::reread_credentials(const Response& response) {
    // Only temporary keys turn into ones that are simply denied.
    const bool is_lasting_denial = settings_.session_token.empty() && s3_error_code(response) == "AccessDenied";
    if (settings_.access_key.empty() || is_lasting_denial) return false;
    S3Settings fresh;
    try {
        fresh = S3Settings::from_environment(settings_.profile);
    } catch (const Error&) {
        return false;  // the file may be half written
    }
    const auto keys_of = [](S3Settings& s) { return std::tie(s.access_key, s.secret_key, s.session_token); };
    // Keys that the program has since set for another service are not for this one.
    if (fresh.access_key.empty() || fresh.endpoint != endpoint() || keys_of(fresh) == keys_of(settings_)) return false;
    const MutexLock lock(fork_mutex());
    keys_of(settings_) = keys_of(fresh);
    return true;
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
    // Whatever renews expired keys may be about to write them.
    return code == "RequestTimeout" || code == "InternalError" || code == "SlowDown" || code == "ExpiredToken";
}

bool S3Service::is_absent(const Response& response) const {
    return Service::is_absent(response) && s3_error_code(response) != "NoSuchBucket";
}

bool S3Service::may_hide_absence(const Response& response) const {
    if (!Service::may_hide_absence(response)) return false;
    const std::string code = s3_error_code(response);
    return code.empty() || code == "AccessDenied";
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
