#include "store/remote/message.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace h5zarr::remote {

bool Response::is(std::initializer_list<int> statuses) const {
    return std::ranges::find(statuses, status) != statuses.end();
}

std::string Response::header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
}

std::string describe(const Request& request) {
    const std::string& key = request.target.key;
    return request.method + (key.empty() ? " of the store's root" : " '" + key + "'");
}

std::string environment(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        const char* value = std::getenv(name);
        if (value != nullptr && *value != '\0') return value;
    }
    return "";
}

Route trusted_authorities() {
    return {.ca_file = environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}),
            .ca_folder = environment({"SSL_CERT_DIR"})};
}

void check_header_value(const std::string& value, const std::string& source) {
    if (value.find_first_of("\r\n") != std::string::npos) fail(Fault::other, source, " holds a line break");
}

}  // namespace h5zarr::remote
