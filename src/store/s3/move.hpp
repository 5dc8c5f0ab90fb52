#pragma once

#include "store/s3/s3_service.hpp"

namespace h5zarr::remote {

/// `Store::rename` for a store on S3, which can only copy and delete.
void move_folder(Store& store, S3Service& s3, const std::string& from, const std::string& to);

}  // namespace h5zarr::remote
