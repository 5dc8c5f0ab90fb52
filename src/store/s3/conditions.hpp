#pragma once

#include "store/remote/remote_store.hpp"
#include "store/s3/s3_service.hpp"

namespace h5zarr::remote {

/// How the service takes conditions on a put. Off AWS, this is tried on a scratch key, once for each process and
/// endpoint. Throws where they do not keep writers apart.
Conditions learn_conditions(S3Service& s3);

}  // namespace h5zarr::remote
