#include "store/s3/settings.hpp"

#include <fstream>
#include <map>

#include "base/error.hpp"
#include "store/remote/message.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {
namespace {

using IniSection = std::map<std::string, std::string>;
using IniFile = std::map<std::string, IniSection>;

/// Reads AWS's dialect of INI. An indented setting below an empty "s3 =" is named "s3.<setting>".
IniFile read_aws_file(const char* variable, const char* usual_name) {
    std::string path = environment({variable});
    if (path.empty()) path = concat("~/.aws/", usual_name);
    if (path.starts_with("~/")) path.replace(0, 1, environment({"HOME"}));
    IniFile sections;
    std::string section;
    std::string outer;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
        const std::string_view text = trimmed(line);
        const std::size_t equals = text.find('=');
        if (text.starts_with('[')) {
            section = trimmed(text.substr(0, text.find(']')), "[ \t");
            sections[section];
            outer.clear();
        } else if (equals != std::string_view::npos && !text.starts_with('#') && !text.starts_with(';')) {
            const std::string key = lower_case(trimmed(text.substr(0, equals)));
            const std::string_view value = trimmed(text.substr(equals + 1));
            if (text.data() == line.data()) outer = value.empty() ? key + '.' : "";
            if (!value.empty()) sections[section][outer + key] = value;
        }
    }
    return sections;
}

/// A profile's settings from both files, with those of its "services" section.
IniSection read_profile(const std::string& name) {
    IniFile credentials = read_aws_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    IniFile config = read_aws_file("AWS_CONFIG_FILE", "config");
    if (name != "default" && !credentials.contains(name) && !config.contains("profile " + name)) {
        fail(Fault::not_found, "the AWS profile '", name, "' is in neither the credentials file nor the config file");
    }
    IniSection profile = credentials[name];
    profile.merge(config["profile " + name]);
    if (name == "default") profile.merge(config[name]);
    profile.merge(config["services " + profile["services"]]);
    return profile;
}

void choose_credentials(S3Settings& settings, IniSection& profile) {
    const std::string no_signing = lower_case(environment({"AWS_NO_SIGN_REQUEST"}));
    if (no_signing == "yes" || no_signing == "true" || no_signing == "1") {
        settings.why_anonymous = "AWS_NO_SIGN_REQUEST is set";
        return;
    }
    settings.access_key = trimmed(environment({"AWS_ACCESS_KEY_ID"}));
    settings.secret_key = trimmed(environment({"AWS_SECRET_ACCESS_KEY"}));
    settings.session_token = trimmed(environment({"AWS_SESSION_TOKEN"}));
    // Keys beside a role are only for assuming it, which needs a call to another service.
    if (settings.access_key.empty() && settings.secret_key.empty() && !profile.contains("role_arn")) {
        settings.access_key = profile["aws_access_key_id"];
        settings.secret_key = profile["aws_secret_access_key"];
        settings.session_token = profile["aws_session_token"];
    }
    if (settings.access_key.empty() != settings.secret_key.empty()) {
        fail(Fault::denied, "S3 needs both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or both in a profile");
    }
    check_header_value(settings.access_key + settings.session_token, "the AWS access key or session token");
    if (settings.access_key.empty()) {
        settings.why_anonymous =
            "there are no keys in AWS_ACCESS_KEY_ID or a profile; for a role or SSO, export them with "
            "'aws configure export-credentials --format env'";
    }
}

}  // namespace

bool is_host_label(const std::string& text) {
    return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

S3Settings S3Settings::from_environment(const std::string& profile_name) {
    S3Settings settings;
    settings.profile = profile_name.empty() ? environment({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}) : profile_name;
    if (settings.profile.empty()) settings.profile = "default";
    IniSection profile = read_profile(settings.profile);
    const auto setting = [&](std::initializer_list<const char*> variables, const char* key) {
        const std::string value = environment(variables);
        return value.empty() ? profile[key] : value;
    };
    choose_credentials(settings, profile);
    settings.ca_file = setting({"AWS_CA_BUNDLE"}, "ca_bundle");
    settings.region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
    if (settings.region.empty()) settings.region = "us-east-1";
    settings.endpoint = setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "s3.endpoint_url");
    if (settings.endpoint.empty()) settings.endpoint = profile["endpoint_url"];
    const Url endpoint = Url::parse(settings.endpoint).value_or(Url{});
    if (!settings.endpoint.empty() && endpoint.scheme != "http" && endpoint.scheme != "https") {
        fail(Fault::other, "the S3 endpoint (AWS_ENDPOINT_URL) must start with http:// or https://");
    }
    if (!is_host_label(lower_case(settings.region))) fail(Fault::other, "'", settings.region, "' is no AWS region");
    return settings;
}

std::string S3Settings::bucket_url(const std::string& bucket) const {
    if (!endpoint.empty()) return concat(trimmed(endpoint, "/"), '/', percent_encode(bucket), '/');
    const std::string host = concat("s3.", region, ".amazonaws.com", region.starts_with("cn-") ? ".cn" : "");
    // AWS's certificate does not cover a bucket with a dot in its name.
    if (is_host_label(bucket)) return concat("https://", bucket, '.', host, '/');
    return concat("https://", host, '/', percent_encode(bucket), '/');
}

}  // namespace h5zarr::remote
