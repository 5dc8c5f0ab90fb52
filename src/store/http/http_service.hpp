#pragma once

#include "store/remote/service.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {

/// A web server. The URL's login and query, and the credentials and headers of the H5ZARR_HTTP_* variables, go with
/// each request to the URL's own origin and to no other.
class HttpService final : public Service {
public:
    HttpService(const Url& url, const Options& options);

    /// A PUT that a WebDAV server refuses for want of a folder makes the folder, and is sent again.
    void send(Request request, Done done) override;

    /// The URL of a key or a folder, with no secrets.
    [[nodiscard]] std::string plain_url(const std::string& key) const { return root_ + encode_path(key); }

private:
    /// Makes a folder and those above it, up to the store's root. `done` gets the answer to the last MKCOL.
    void make_folder(const std::string& folder, Done done);
    Route route(const Request& request) override;
    bool redirect(const Request& request, const Response& response, Route& route) override;
    [[nodiscard]] bool is_transient(const Request& request, const Response& response) const override;
    [[nodiscard]] std::string explain(const Response& response) const override;

    std::string origin_;
    std::string root_;  ///< with a trailing slash
    std::string query_;
    Route with_secrets_;
};

}  // namespace h5zarr::remote
