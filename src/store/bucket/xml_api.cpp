#include "store/bucket/xml_api.hpp"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "store/keys.hpp"
#include "store/remote/remote_store.hpp"

namespace h5zarr::remote {
namespace {

/// A listing's names are encoded as a form's are, with '+' for a space, if the server says that it encoded them.
std::string listed_name(const pugi::xml_node& page, std::string name) {
    if (std::string_view(page.child_value("EncodingType")) != "url") return name;
    std::ranges::replace(name, '+', ' ');
    return percent_decode(name);
}

void add_objects(const pugi::xml_node& page, const std::string& prefix, std::vector<Entry>& objects) {
    for (const pugi::xml_node& item : page) {
        const bool is_object = is_named(item, "Contents");
        if (!is_object && !is_named(item, "CommonPrefixes")) continue;
        add_listed({.name = listed_name(page, item.child_value(is_object ? "Key" : "Prefix")),
                    .size = item.child("Size").text().as_ullong(),
                    .version = item.child_value("ETag")},
                   prefix, objects);
    }
}

}  // namespace

std::string crc32c_in_base64(const Rope& bytes) {
    std::uint32_t sum = 0;
    for (const ByteView piece : bytes.pieces()) {
        sum = crc32c::Extend(sum, reinterpret_cast<const std::uint8_t*>(piece.data()), piece.size());
    }
    std::string big_endian;
    for (const int shift : {24, 16, 8, 0}) big_endian += static_cast<char>(sum >> shift);
    return to_base64(big_endian);
}

pugi::xml_document result_of(const Service& service, const Request& request, const Response& response,
                             const char* expected) {
    service.require(request, response);
    pugi::xml_document document = parse_xml(response);
    if (!is_named(document.document_element(), expected) || !find_named(document, "Error").empty()) {
        std::rethrow_exception(service.failure(request, response, concat(": the answer is no clean ", expected)));
    }
    return document;
}

Buffer xml_body(const pugi::xml_document& document) {
    std::ostringstream stream;
    stream.exceptions(std::ios::badbit);
    document.save(stream, "", pugi::format_raw);
    return Buffer::copy_of(bytes_of(stream.view()));
}

std::vector<Entry> list_objects_v2(BucketService& service, const std::string& folder, bool deep,
                                   const char* parameters) {
    check_folder(folder);
    const std::string prefix = service.object_name(as_prefix(folder));
    // Signatures need the parameters in this order.
    const std::string query =
        concat(deep ? "" : "delimiter=%2F&", parameters, "list-type=2&prefix=", percent_encode(prefix));
    Request request{.target = Get{.key = as_prefix(folder), .size_limit = listing_size_limit},
                    .query = query,
                    .is_for_bucket = true};
    std::vector<Entry> objects;
    while (true) {
        const Response response = service.exchange(request);
        if (response.status == status::forbidden && error_code(response) == "AccessDenied") {
            fail_unlistable(folder, service.listing_denial());
        }
        const pugi::xml_document document = result_of(service, request, response, "ListBucketResult");
        const pugi::xml_node page = document.document_element();
        add_objects(page, prefix, objects);
        if (!page.child("IsTruncated").text().as_bool()) return objects;
        const std::string token = page.child_value("NextContinuationToken");
        const std::string next = concat("continuation-token=", percent_encode(token), '&', query);
        if (token.empty() || next == request.query) {
            fail(Fault::other, "cannot list '/", folder, "': the server does not lead to the next page");
        }
        request.query = next;
    }
}

std::string copy_source(const BucketService& service, const std::string& key) {
    return encode_path(concat('/', service.bucket(), '/', service.object_name(key)));
}

void copy_whole_objects(BucketService& service, const char* source_header, const std::string& from,
                        const std::string& to, std::span<const std::string> names) {
    const auto copy = [&](const std::string& name) {
        return Request{.method = "PUT",
                       .target = Get{join_key(to, name)},
                       .headers = {concat(source_header, ": ", copy_source(service, join_key(from, name)))}};
    };
    service.exchange_each(names, copy, [&](const Request& request, const Response& response) {
        result_of(service, request, response, "CopyObjectResult");
    });
}

}  // namespace h5zarr::remote
