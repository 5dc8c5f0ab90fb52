#pragma once

#include "store/bucket/bucket_service.hpp"
#include "store/s3/settings.hpp"
#include "store/s3/signer.hpp"

namespace h5zarr::remote {

/// S3, at AWS or elsewhere. It follows a bucket to its region.
class S3Service final : public BucketService {
public:
    S3Service(const Url& url, S3Settings settings, const Options& options);

    /// An upload gets a checksum, and goes in parts if it is large.
    void send(Request request, Done done) override;
    Response put_conditionally(const Request& put) override;

    [[nodiscard]] std::string imitating_endpoint() const override;
    [[nodiscard]] std::vector<Conditions> possible_conditions() const override {
        return {Conditions::quoted_etags, Conditions::bare_etags};
    }
    [[nodiscard]] std::string write_ids_header() const override { return "x-amz-meta-h5zarr-writes"; }

    std::vector<Entry> list_objects(const std::string& folder, bool deep) override;
    [[nodiscard]] std::string listing_denial() const override {
        return "the bucket denies s3:ListBucket" + signer_.explain();
    }
    void delete_keys(std::span<const std::string> keys) override;
    void copy_objects(const std::string& from, const std::string& to, std::span<const Entry> objects) override;

    [[nodiscard]] bool is_absent(const Response& response) const override;
    [[nodiscard]] bool may_hide_absence(const Response& response) const override;

private:
    void read_anonymously_first(const Request& request, Done done);
    /// Goes without parts where they are refused, and without a checksum where an imitation of S3 refuses that.
    void upload(const Request& put, bool in_parts, bool with_checksum, Done done);
    /// Whether the service applies conditions when it joins parts. Some apply them only to a plain put.
    bool has_conditions_on_parts();
    /// Deletes up to 1,000 keys with one request. False where that cannot be: XML cannot hold every name, and a server
    /// may have no batch delete, or want another checksum.
    bool delete_batch(std::span<const std::string> keys);

    bool has_credentials_for(const Request& request) override;
    Route route(const Request& request) override;
    bool redirect(const Request& request, const Response& response, Route& route) override;
    [[nodiscard]] bool is_transient(const Request& request, const Response& response) const override;
    bool reread_credentials(const Response& response) override { return signer_.renew(response); }
    [[nodiscard]] std::string explain(const Response& response) const override;

    S3Settings settings_;  ///< only the I/O thread uses its region
    S3Signer signer_;
    const bool is_aws_;
    std::atomic<bool> sends_checksums_;
};

/// Whether this release of libcurl signs a query wrongly. `version` is 0xXXYYZZ.
bool is_signed_wrongly(const std::string& query, unsigned version);

}  // namespace h5zarr::remote
