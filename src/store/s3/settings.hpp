#pragma once

#include <string>

namespace h5zarr::remote {

/// How to reach S3, and as whom. With no access key, requests are anonymous.
struct S3Settings {
    std::string access_key;
    std::string secret_key;
    std::string session_token;
    std::string region;
    std::string endpoint;  ///< empty: AWS itself
    std::string ca_file;
    std::string profile;
    std::string why_anonymous;  ///< for messages

    /// From the AWS_* variables, and then the profile files. No metadata service is asked, and no program run.
    /// `profile_name`, if given, takes the place of AWS_PROFILE.
    static S3Settings from_environment(const std::string& profile_name = "");

    /// The bucket's URL, with a trailing slash.
    [[nodiscard]] std::string bucket_url(const std::string& bucket) const;
};

/// Whether text is fit to be part of a host name, as a region must be.
bool is_host_label(const std::string& text);

}  // namespace h5zarr::remote
