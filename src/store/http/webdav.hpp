#pragma once

#include "store/remote/message.hpp"

namespace h5zarr::remote {

/// Asks for what is directly in a folder.
Request propfind_request(const std::string& folder);

/// The entries in the answer to that, with the sizes and versions of keys. `folder_url` is where it was sent.
std::vector<Entry> parse_propfind(const Request& request, const Response& response, const std::string& folder_url);

}  // namespace h5zarr::remote
