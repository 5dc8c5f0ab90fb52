// What S3 and Google's XML API have in common.
#pragma once

#include "store/bucket/bucket_service.hpp"
#include "store/remote/xml.hpp"

namespace h5zarr::remote {

/// The CRC-32C of bytes, as a header holds it.
std::string crc32c_in_base64(const Rope& bytes);

/// The response's XML. Throws unless that is the expected result with no error in it, whatever the status.
pugi::xml_document result_of(const Service& service, const Request& request, const Response& response,
                             const char* expected);

/// A request's body.
Buffer xml_body(const pugi::xml_document& document);

/// `BucketService::list_objects`, by ListObjectsV2. `parameters` is empty, or "encoding-type=url&".
std::vector<Entry> list_objects_v2(BucketService& service, const std::string& folder, bool deep,
                                   const char* parameters);

/// Copies each key with one request, whose header `source_header` names its source.
void copy_whole_objects(BucketService& service, const char* source_header, const std::string& from,
                        const std::string& to, std::span<const std::string> names);

/// That header's value.
std::string copy_source(const BucketService& service, const std::string& key);

}  // namespace h5zarr::remote
