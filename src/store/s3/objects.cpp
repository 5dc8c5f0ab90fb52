#include "store/s3/objects.hpp"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "store/keys.hpp"
#include "store/remote/remote_store.hpp"
#include "store/remote/xml.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {
namespace {

/// XML changes or forbids control characters.
bool is_valid_in_xml(const std::string& key) {
    return is_utf8(key) && std::ranges::none_of(key, [](unsigned char c) { return c < ' '; });
}

std::string checksum_header(std::string_view body) {
    const std::uint32_t sum = crc32c::Crc32c(body.data(), body.size());
    std::string big_endian;
    for (const int shift : {24, 16, 8, 0}) big_endian += static_cast<char>(sum >> shift);
    return "x-amz-checksum-crc32c: " + to_base64(big_endian);
}

/// A listing's names are encoded as a form's are, with '+' for a space, if the server says that it encoded them.
std::string listed_name(const pugi::xml_node& page, std::string name) {
    if (std::string_view(page.child_value("EncodingType")) != "url") return name;
    std::ranges::replace(name, '+', ' ');
    return percent_decode(name);
}

/// The response's XML. Throws unless that is the expected result with no error in it, whatever the status.
pugi::xml_document result_of(const S3Service& s3, const Request& request, const Response& response,
                             const char* expected) {
    s3.require(request, response);
    pugi::xml_document document = parse_xml(response);
    if (!is_named(document.document_element(), expected) || !find_named(document, "Error").empty()) {
        std::rethrow_exception(s3.failure(request, response, concat(": the answer is no clean ", expected)));
    }
    return document;
}

void add_objects(const pugi::xml_node& page, const std::string& prefix, std::vector<Entry>& objects) {
    for (const pugi::xml_node& item : page) {
        const bool is_object = is_named(item, "Contents");
        if (!is_object && !is_named(item, "CommonPrefixes")) continue;
        std::string name = listed_name(page, item.child_value(is_object ? "Key" : "Prefix"));
        if (!name.starts_with(prefix)) continue;
        name.erase(0, prefix.size());
        const bool is_own_marker = name.empty();
        const bool is_folder = is_own_marker || name.ends_with('/');
        if (name.ends_with('/')) name.pop_back();
        if (is_own_marker || is_valid_key(name)) {
            objects.push_back(
                {std::move(name), is_folder, item.child("Size").text().as_ullong(), item.child_value("ETag")});
        }
    }
}

}  // namespace

std::vector<Entry> list_objects(S3Service& s3, const std::string& folder, bool deep) {
    check_folder(folder);
    const std::string prefix = s3.object_name(as_prefix(folder));
    const std::string query =
        concat(deep ? "" : "delimiter=%2F&", "encoding-type=url&list-type=2&prefix=", percent_encode(prefix));
    Request request{.target = Get{.key = as_prefix(folder), .size_limit = listing_size_limit}, .query = query};
    std::vector<Entry> objects;
    while (true) {
        const Response response = s3.exchange(request);
        if (response.status == status::forbidden && s3_error_code(response) == "AccessDenied") {
            fail_unlistable(folder, "the bucket denies s3:ListBucket");
        }
        const pugi::xml_document document = result_of(s3, request, response, "ListBucketResult");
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

bool delete_batch(S3Service& s3, std::span<const std::string> keys) {
    if (!std::ranges::all_of(keys, is_valid_in_xml)) return false;
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("Delete");
    list.append_child("Quiet").text() = "true";
    for (const std::string& key : keys) {
        list.append_child("Object").append_child("Key").text() = s3.object_name(key).c_str();
    }
    std::ostringstream stream;
    document.save(stream, "", pugi::format_raw);
    const std::string body = stream.str();
    const Request request{.method = "POST",
                          .target = Get{keys.front()},
                          .query = "delete=",
                          .headers = {"Content-Type: application/xml", checksum_header(body)},
                          .body = bytes_of(body)};
    const Response response = s3.exchange(request);
    if (response.is({status::bad_request, status::not_allowed, status::not_implemented})) return false;
    result_of(s3, request, response, "DeleteResult");
    return true;
}

void copy_objects(S3Service& s3, const std::string& from, const std::string& to, std::span<const std::string> names) {
    const auto copy = [&](const std::string& name) {
        const std::string source = concat('/', s3.bucket(), '/', s3.object_name(join_key(from, name)));
        return Request{.method = "PUT",
                       .target = Get{join_key(to, name)},
                       .headers = {"x-amz-copy-source: " + encode_path(source)}};
    };
    s3.exchange_each(names, copy, [&](const Request& request, const Response& response) {
        result_of(s3, request, response, "CopyObjectResult");
    });
}

void delete_folder_markers(S3Service& s3, const std::string& folder, std::span<const Entry> objects) {
    std::vector<std::string> markers;
    for (const Entry& object : objects) {
        if (!object.is_folder) continue;
        std::string marker = as_prefix(join_key(folder, object.name));
        if (!s3.object_name(marker).empty()) markers.push_back(std::move(marker));
    }
    s3.exchange_each(
        markers, [](const std::string& marker) { return Request{.method = "DELETE", .target = Get{marker}}; },
        [&](const Request& request, const Response& response) { s3.require(request, response); });
}

}  // namespace h5zarr::remote
