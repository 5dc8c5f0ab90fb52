#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "store/remote/fork_mutex.hpp"
#include "store/remote/service.hpp"

namespace h5zarr::remote {

/// Reads keys, with further requests where one answer is not enough: a server may ignore a range from the end, as
/// Azure does, leave out the value's size, or answer 403 both for an absent key and for expired credentials.
class Reader : public std::enable_shared_from_this<Reader> {
public:
    explicit Reader(std::shared_ptr<Service> service) : service_(std::move(service)) {}

    /// Sends a GET or a HEAD. A successful GET has its `total_size`, and under `forbidden=missing` a key that is
    /// taken for absent has the status 404.
    void read(Request request, Service::Done done);
    Response read(Request request);

    /// A key that is known to exist shows whether a 403 for another is due to the credentials.
    void record_present(const std::string& key);
    /// Forgets that key if it is at or below a path that is about to be deleted or moved.
    void forget_present(const std::string& path);

private:
    using Done = Service::Done;

    void read_range(Request request, unsigned attempt, const Done& done);
    void read_size(const Request& request, const Done& done);
    void read_tail(const Request& request, unsigned attempt, const Done& done);
    void add_size(const Request& request, unsigned attempt, Response part, const Done& done);
    void classify_denial(const Request& request, const Response& refusal, const Done& done);

    std::shared_ptr<Service> service_;
    std::atomic<bool> ignores_suffixes_ = false;
    std::string present_key_ GUARDED_BY(fork_mutex());  ///< a key that is known to exist: the one nearest the root
};

/// An ETag as a version; empty where the ETag is weak, or could stay the same when the key changes.
Version version_of_etag(const std::string& etag, const std::string& last_modified);
/// The version of the key that a response is from, by its ETag or else its time. Empty where those could fit a later
/// value too.
Version version_of(const Response& response);

}  // namespace h5zarr::remote
