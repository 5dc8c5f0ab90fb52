// S3's multipart uploads. The object changes in one step, when the parts are joined, and a put's conditions apply to
// that step. After any failure the upload is aborted, so that no part is left to be paid for.
#pragma once

#include "store/bucket/bucket_service.hpp"

namespace h5zarr::remote {

/// From this size on, the gain from several connections repays two more requests.
inline constexpr std::uint64_t multipart_threshold = 32 << 20;

/// Does what a PUT would, and gives `done` the response that it would have got. The parts are views of its body. A
/// service that has no multipart uploads gives the status 501.
void put_in_parts(BucketService& service, Request put, bool sends_checksums, Service::Done done);

/// Copies an object within the bucket, with its metadata. All parts come from one state of the source. False
/// where the service cannot copy in parts.
bool copy_in_parts(BucketService& service, const std::string& from, const std::string& to);

/// S3 may report a failure in the body of a "200 OK". This is the status that it stands for.
int status_of_late_error(const Response& response);

}  // namespace h5zarr::remote
