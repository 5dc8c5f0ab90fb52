#pragma once

#include "store/remote/service.hpp"
#include "store/s3/settings.hpp"

namespace h5zarr::remote {

/// The keys below one prefix of an S3 bucket. It follows a bucket to its region, but never to a host that the
/// server names.
class S3Service final : public Service {
public:
    S3Service(std::string bucket, std::string prefix, S3Settings settings, const Options& options);

    [[nodiscard]] const std::string& bucket() const { return bucket_; }
    /// Empty for AWS itself.
    [[nodiscard]] const std::string& endpoint() const { return settings_.endpoint; }
    /// A key's name in the bucket. One that starts with a slash is that name already, and may lie outside the store.
    [[nodiscard]] std::string object_name(const std::string& key) const {
        return key.starts_with('/') ? key.substr(1) : prefix_ + key;
    }
    [[nodiscard]] bool is_absent(const Response& response) const override;
    [[nodiscard]] bool may_hide_absence(const Response& response) const override;

private:
    Route route(const Request& request) override;
    bool redirect(const Request& request, const Response& response, Route& route) override;
    [[nodiscard]] bool is_transient(const Request& request, const Response& response) const override;
    bool reread_credentials(const Response& response) override;
    [[nodiscard]] std::string explain(const Response& response) const override;

    std::string bucket_;
    std::string prefix_;   ///< empty, or with a trailing slash
    S3Settings settings_;  ///< only the I/O thread uses its region and keys; it changes keys under `fork_mutex`
    Route unsigned_;
};

/// Whether this release of libcurl signs a query wrongly. `version` is 0xXXYYZZ.
bool is_signed_wrongly(const std::string& query, unsigned version);

/// The first error code in a response, such as "NoSuchKey"; "" where there is none.
std::string s3_error_code(const Response& response);

}  // namespace h5zarr::remote
