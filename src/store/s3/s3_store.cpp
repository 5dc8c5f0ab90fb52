#include "store/s3/s3_store.hpp"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "store/keys.hpp"
#include "store/remote/remote_store.hpp"
#include "store/remote/xml.hpp"
#include "store/s3/s3_service.hpp"

namespace h5zarr::remote {
namespace {

constexpr std::size_t most_keys_in_a_delete = 1000;

/// XML changes or forbids control characters.
bool fits_xml(const std::string& key) {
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

class S3Store final : public RemoteStore {
public:
    S3Store(std::string name, const std::shared_ptr<S3Service>& s3) : RemoteStore(std::move(name), s3), s3_(*s3) {}

    std::vector<Entry> list(const std::string& folder) override {
        std::vector<Entry> entries = list_objects(folder, false);
        std::erase_if(entries, [](const Entry& entry) { return entry.name.empty(); });
        return entries;
    }

    std::vector<Entry> list_deep(const std::string& folder) override {
        std::vector<Entry> keys = list_objects(folder, true);
        std::erase_if(keys, [](const Entry& entry) { return entry.is_folder; });
        return keys;
    }

    void erase(std::span<const std::string> keys) override {
        std::ranges::for_each(keys, check_key);
        while (!keys.empty()) {
            const auto batch = keys.first(std::min(keys.size(), most_keys_in_a_delete));
            const bool is_done = batch.size() > 1 && std::ranges::all_of(batch, fits_xml) && erase_batch(batch);
            if (!is_done) RemoteStore::erase(batch);
            keys = keys.subspan(batch.size());
        }
    }

    void erase_folder(const std::string& folder) override { erase_objects(folder, list_objects(folder, true)); }

    void rename(const std::string& from, const std::string& to) override {
        check_move(from, to);
        const std::vector<Entry> objects = list_objects(from, true);
        if (objects.empty()) fail(Fault::not_found, "cannot move '", from, "': it does not exist");
        if (!list_deep(to).empty()) fail(Fault::exists, "cannot move '", from, "': '", to, "' exists");
        // Chunks first, then documents from the deepest up: the node appears at `to` only once it is whole.
        std::map<std::pair<bool, std::ptrdiff_t>, std::vector<std::string>> waves;
        for (const Entry& object : objects) {
            const bool is_document = is_document_name(last_name_of(object.name));
            const std::ptrdiff_t depth = is_document ? std::ranges::count(object.name, '/') : 0;
            if (!object.is_folder) waves[{is_document, -depth}].push_back(object.name);
        }
        const auto copy = [&](const std::string& name) {
            const std::string source = concat('/', s3_.bucket(), '/', s3_.object_name(join_key(from, name)));
            return Request{.method = "PUT",
                           .target = Get{join_key(to, name)},
                           .headers = {"x-amz-copy-source: " + encode_path(source)}};
        };
        for (const auto& [order, names] : waves) {
            for_each_key(names, copy, [this](const auto& request, const auto& response) {
                result_of(request, response, "CopyObjectResult");
            });
        }
        erase_objects(from, objects);
    }

private:
    /// The response's XML. Throws unless that is the expected result with no error in it, whatever the status.
    pugi::xml_document result_of(const Request& request, const Response& response, const char* expected) {
        s3_.require(request, response);
        pugi::xml_document document = parse_xml(response);
        if (!is_named(document.document_element(), expected) || !find_named(document, "Error").empty()) {
            std::rethrow_exception(s3_.failure(request, response, concat(": the answer is no clean ", expected)));
        }
        return document;
    }

    /// In a deep listing, the folders are the empty objects named "a/" that consoles make; "" is the folder's own.
    std::vector<Entry> list_objects(const std::string& folder, bool deep) {
        check_folder(folder);
        const std::string prefix = s3_.object_name(as_prefix(folder));
        const std::string query =
            concat(deep ? "" : "delimiter=%2F&", "encoding-type=url&list-type=2&prefix=", percent_encode(prefix));
        Request request{.target = Get{.key = as_prefix(folder), .size_limit = listing_size_limit}, .query = query};
        std::vector<Entry> entries;
        while (true) {
            const Response response = s3_.exchange(request);
            if (response.status == status::forbidden && s3_error_code(response) == "AccessDenied") {
                fail_unlistable(folder, "the bucket denies s3:ListBucket");
            }
            const pugi::xml_document document = result_of(request, response, "ListBucketResult");
            const pugi::xml_node page = document.document_element();
            add_entries(page, prefix, entries);
            if (!page.child("IsTruncated").text().as_bool()) return entries;
            const std::string token = page.child_value("NextContinuationToken");
            const std::string next = concat("continuation-token=", percent_encode(token), '&', query);
            if (token.empty() || next == request.query) {
                fail(Fault::other, "cannot list '/", folder, "': the server does not lead to the next page");
            }
            request.query = next;
        }
    }

    static void add_entries(const pugi::xml_node& page, const std::string& prefix, std::vector<Entry>& entries) {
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
                entries.push_back({std::move(name), is_folder, item.child("Size").text().as_ullong()});
            }
        }
    }

    /// False where the server has no batch delete, as Google's has not, or wants another checksum.
    bool erase_batch(std::span<const std::string> keys) {
        pugi::xml_document document;
        pugi::xml_node list = document.append_child("Delete");
        list.append_child("Quiet").text() = "true";
        for (const std::string& key : keys) {
            list.append_child("Object").append_child("Key").text() = s3_.object_name(key).c_str();
        }
        std::ostringstream stream;
        document.save(stream, "", pugi::format_raw);
        const std::string body = stream.str();
        const Request request{.method = "POST",
                              .target = Get{keys.front()},
                              .query = "delete=",
                              .headers = {"Content-Type: application/xml", checksum_header(body)},
                              .body = bytes_of(body)};
        const Response response = s3_.exchange(request);
        if (response.is({status::bad_request, status::not_allowed, status::not_implemented})) return false;
        result_of(request, response, "DeleteResult");
        return true;
    }

    void erase_objects(const std::string& folder, const std::vector<Entry>& objects) {
        std::vector<Entry> keys;
        std::vector<Request> markers;
        for (const Entry& object : objects) {
            const std::string marker = as_prefix(join_key(folder, object.name));
            if (!object.is_folder) keys.push_back(object);
            if (object.is_folder && !s3_.object_name(marker).empty()) markers.push_back({"DELETE", {marker}});
        }
        erase_in_order(folder, keys);
        const std::vector<Response> responses = s3_.exchange_all(markers);
        for (std::size_t i = 0; i < markers.size(); ++i) s3_.require(markers[i], responses[i]);
    }

    S3Service& s3_;
};

}  // namespace
}  // namespace h5zarr::remote

std::shared_ptr<h5zarr::Store> h5zarr::open_s3_store(const Url& url, const Options& options) {
    if (!url.login.empty()) fail(Fault::unsupported, "an s3 URL takes no credentials: set the AWS_* variables");
    if (!is_valid_key(url.host)) fail(Fault::not_found, "the URL names no bucket");
    const std::string folder(trimmed(url.path, "/"));
    check_folder(folder);
    const auto service = std::make_shared<remote::S3Service>(url.host, as_prefix(folder),
                                                             remote::S3Settings::from_environment(), options);
    return std::make_shared<remote::S3Store>(url.text(), service);
}
