#include "store/s3/multipart.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/interrupt.hpp"
#include "store/bucket/xml_api.hpp"

namespace h5zarr::remote {
namespace {

constexpr std::uint64_t smallest_part = 8 << 20;
constexpr std::uint64_t most_parts = 10'000;
/// Enough to fill a fast link. After a failure, no more are started.
constexpr std::size_t most_parts_in_flight = 16;
/// How often an upload starts again, or a copy follows a source that has changed.
constexpr unsigned most_restarts = 3;

bool is_condition(const std::string& header) { return header.starts_with("If-"); }

/// Once started, it runs on the I/O thread alone. Its requests keep it alive.
class MultipartUpload : public std::enable_shared_from_this<MultipartUpload> {
public:
    /// Gives the request for a part its body, or its source.
    using FillPart = std::function<void(Request& part, std::uint64_t offset, std::uint64_t size)>;

    MultipartUpload(BucketService& service, Request put, std::uint64_t size, FillPart fill, bool sends_checksums,
                    Service::Done done)
        : service_(service.shared_from_this()),
          put_(std::move(put)),
          size_(size),
          part_size_(std::max(smallest_part, size / most_parts + 1)),
          fill_(std::move(fill)),
          sends_checksums_(sends_checksums),
          done_(std::move(done)) {}

    void start() {
        parts_.assign(std::max<std::uint64_t>((size_ + part_size_ - 1) / part_size_, 1), {});
        next_part_ = 0;
        failure_.reset();
        Request create{.method = "POST", .target = Get{put_.target.key}, .query = "uploads="};
        std::ranges::remove_copy_if(put_.headers, std::back_inserter(create.headers), is_condition);
        // The object gets this request's type, and libcurl would give a POST that of a form.
        const auto is_type = [](const std::string& header) { return header.starts_with("content-type:"); };
        if (std::ranges::none_of(create.headers, is_type))
            create.headers.emplace_back("content-type: application/octet-stream");
        if (sends_checksums_) create.headers.emplace_back("x-amz-checksum-algorithm: CRC32C");
        send(std::move(create), [this](Response response) { on_created(std::move(response)); });
    }

private:
    struct Part {
        std::string etag;
        std::string checksum;
    };

    /// Past the subclass's own `send`, which has chosen this way.
    void send(Request request, Service::Done next) {
        service_->Service::send(std::move(request), [self = shared_from_this(), next = std::move(next)](
                                                        Response response) { next(std::move(response)); });
    }

    static void require_result(Response& response, bool has_result) {
        if (response.succeeded() && !has_result) response.status = status_of_late_error(response);
    }

    void on_created(Response response) {
        const std::string id = find_named(parse_xml(response), "UploadId").child_value();
        if (response.succeeded() && !id.empty()) {
            upload_query_ = "uploadId=" + percent_encode(id);
            return send_parts();
        }
        // AWS denies parts to an anonymous writer, even where it takes a plain put.
        const std::string code = error_code(response);
        if (response.status == status::not_allowed || code == "AccessDenied" ||
            (response.succeeded() && code.empty())) {
            response.status = status::not_implemented;
        }
        require_result(response, false);
        finish(std::move(response));
    }

    void send_parts() {
        while (!failure_ && next_part_ < parts_.size() && in_flight_.size() < most_parts_in_flight) {
            const std::size_t index = next_part_++;
            try {
                in_flight_.insert(index);
                send(part_request(index), [this, index](Response response) { on_part(index, std::move(response)); });
            } catch (...) {
                in_flight_.erase(index);
                failure_ = Response{.error = std::current_exception()};
            }
        }
        if (in_flight_.empty()) failure_ ? abort() : complete();
    }

    Request part_request(std::size_t index) {
        Request part{.method = "PUT",
                     .target = Get{put_.target.key},
                     .query = concat("partNumber=", index + 1, '&', upload_query_)};
        fill_(part, index * part_size_, std::min(part_size_, size_ - index * part_size_));
        if (sends_checksums_) {
            parts_[index].checksum = crc32c_in_base64(part.body);
            part.headers.push_back("x-amz-checksum-crc32c: " + parts_[index].checksum);
        }
        return part;
    }

    void on_part(std::size_t index, Response response) {
        in_flight_.erase(index);
        std::string& etag = parts_[index].etag;
        etag =
            response.body.size() == 0 ? response.header("etag") : find_named(parse_xml(response), "ETag").child_value();
        require_result(response, !etag.empty());
        if (!response.succeeded() && !failure_) failure_ = std::move(response);
        send_parts();
    }

    void complete() {
        pugi::xml_document document;
        pugi::xml_node list = document.append_child("CompleteMultipartUpload");
        list.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
        for (std::size_t index = 0; index < parts_.size(); ++index) {
            pugi::xml_node part = list.append_child("Part");
            part.append_child("PartNumber").text() = index + 1;
            part.append_child("ETag").text() = parts_[index].etag.c_str();
            if (sends_checksums_) part.append_child("ChecksumCRC32C").text() = parts_[index].checksum.c_str();
        }
        Request request{.method = "POST",
                        .target = Get{put_.target.key},
                        .query = upload_query_,
                        .headers = {"Content-Type: application/xml"},
                        .final_status = status::conflict};
        std::ranges::copy_if(put_.headers, std::back_inserter(request.headers), is_condition);
        request.body = xml_body(document);
        send(std::move(request), [this](Response response) { on_completed(std::move(response)); });
    }

    void on_completed(Response response) {
        was_retried_ = was_retried_ || response.was_retried;
        const pugi::xml_document document = parse_xml(response);
        require_result(response, is_named(document.document_element(), "CompleteMultipartUploadResult"));
        if (!response.succeeded()) {
            failure_ = std::move(response);
            return abort();
        }
        const std::string_view etag = trimmed(find_named(document, "ETag").child_value(), "\"");
        response.headers["etag"] = etag.empty() ? "" : concat('"', etag, '"');
        finish(std::move(response));
    }

    void abort() {
        send({.method = "DELETE", .target = Get{put_.target.key}, .query = upload_query_},
             [this](const Response& aborted) {
                 if (failure_ && needs_restart(*failure_) && restarts_++ < most_restarts) return start();
                 if (done_) finish(std::exchange(failure_, std::nullopt).value_or(Response{.error = aborted.error}));
                 // Ctrl-C fails each request until the program's call has returned, which it now can.
                 if (is_interruption(aborted.error)) abort();
             });
    }

    /// S3 asks for a new upload after a race. And an upload is gone once an attempt whose answer was lost has joined
    /// it.
    static bool needs_restart(const Response& failure) {
        return failure.status == status::conflict || error_code(failure) == "NoSuchUpload";
    }

    void finish(Response response) {
        response.was_retried = response.was_retried || was_retried_;
        done_(std::move(response));
        done_ = nullptr;
    }

    const std::shared_ptr<Service> service_;
    const Request put_;
    const std::uint64_t size_;
    const std::uint64_t part_size_;
    const FillPart fill_;
    const bool sends_checksums_;
    Service::Done done_;
    std::string upload_query_;
    std::vector<Part> parts_;
    std::size_t next_part_ = 0;
    std::set<std::size_t> in_flight_;
    std::optional<Response> failure_;  ///< the first
    unsigned restarts_ = 0;
    bool was_retried_ = false;  ///< whether an attempt to join the parts may have taken effect
};

/// The headers of an object that a copy in one request would keep.
std::vector<std::string> metadata_of(const Response& object) {
    constexpr std::array kept = {"cache-control", "content-disposition", "content-encoding", "content-language",
                                 "content-type"};
    std::vector<std::string> headers;
    for (const auto& [name, value] : object.headers) {
        if (!name.starts_with("x-amz-meta-") && std::ranges::find(kept, name) == kept.end()) continue;
        check_header_value(value, "a header of a copied object");
        headers.push_back(concat(name, ": ", value));
    }
    return headers;
}

}  // namespace

int status_of_late_error(const Response& response) {
    const std::string code = error_code(response);
    return code == "PreconditionFailed"                    ? status::precondition_failed
           : code == "ConditionalRequestConflict"          ? status::conflict
           : code == "NoSuchUpload" || code == "NoSuchKey" ? status::not_found
                                                           : status::bad_gateway;
}

void put_in_parts(BucketService& service, Request put, bool sends_checksums, Service::Done done) {
    const std::uint64_t whole_size = put.body.size();
    const auto fill = [body = std::exchange(put.body, {})](Request& part, std::uint64_t offset, std::uint64_t size) {
        part.body = body.slice(offset, size);
    };
    std::make_shared<MultipartUpload>(service, std::move(put), whole_size, fill, sends_checksums, std::move(done))
        ->start();
}

bool copy_in_parts(BucketService& service, const std::string& from, const std::string& to) {
    for (unsigned restarts = 0;; ++restarts) {
        const Response source = service.exchange_or_throw({.method = "HEAD", .target = Get{from}});
        const std::optional<std::uint64_t> whole_size = leading_number(source.header("content-length"));
        if (!whole_size) fail(Fault::other, "cannot copy '", from, "': the server does not tell its size");
        check_header_value(source.header("etag"), "the ETag of a copied object");
        const auto fill = [source = copy_source(service, from), etag = source.header("etag")](
                              Request& part, std::uint64_t offset, std::uint64_t size) {
            part.headers = {"x-amz-copy-source: " + source};
            if (size > 0)
                part.headers.push_back(concat("x-amz-copy-source-range: bytes=", offset, '-', offset + size - 1));
            if (!etag.empty()) part.headers.push_back("x-amz-copy-source-if-match: " + etag);
        };
        const Request put{.method = "PUT", .target = Get{to}, .headers = metadata_of(source)};
        const Response response = wait_for_response([&](Service::Done done) {
            std::make_shared<MultipartUpload>(service, put, *whole_size, fill, false, std::move(done))->start();
        });
        // A service may also refuse the spelling of the source's ETag, which looks like a source that keeps changing.
        const bool has_changed = response.status == status::precondition_failed;
        if (has_changed && restarts < most_restarts) continue;
        if (has_changed || response.status == status::not_implemented) return false;
        service.require(put, response);
        return true;
    }
}

}  // namespace h5zarr::remote
