#include "store/remote/body_reader.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "store/keys.hpp"

namespace h5zarr::remote {
namespace {

constexpr std::uint64_t failure_bytes_kept = 16 << 10;
/// The most memory that is allocated for an announced size, before the bytes arrive.
constexpr std::uint64_t most_bytes_reserved = 256 << 20;
/// Receiving more unwanted bytes than this costs more than dropping the connection and making a new one.
constexpr std::uint64_t most_bytes_drained = 1 << 20;
/// A server that ignores a range from the end is asked again, by offset, if that saves more bytes than this.
constexpr std::uint64_t most_bytes_unasked = 64 << 10;

std::uint64_t end_of(const Range& range) { return range.offset + std::min(range.length, no_size_limit - range.offset); }

}  // namespace

std::optional<std::string> range_header(const Range& range) {
    // HTTP cannot ask for no bytes.
    const std::uint64_t length = std::max<std::uint64_t>(range.length, 1);
    const bool is_open = end_of(range) > std::numeric_limits<std::int64_t>::max();
    if (is_open && (range.from_end || range.offset == 0)) return std::nullopt;
    if (range.from_end) return concat("Range: bytes=-", length);
    return concat("Range: bytes=", range.offset, '-', is_open ? "" : std::to_string(range.offset + length - 1));
}

BodyReader::BodyReader(const Request& request, Response& response) : wanted_(request.target), response_(response) {
    if (response.status / 100 != 2 || request.method == "HEAD") {
        wanted_ = {.range = {0, failure_bytes_kept}};
        return;
    }
    if (response.status == status::partial_content) {
        read_content_range();
    } else if (!response.is_compressed() && response.header("transfer-encoding").empty()) {
        total_ = leading_number(response.header("content-length"));
    }
    if (!total_) return;
    wanted_.range = resolve_range(wanted_, *total_);
    response.is_unread = request.cut_by == Request::CutBy::server_only && response.status == status::ok &&
                         *total_ - wanted_.range.length > most_bytes_unasked;
    if (response.is_unread) return;
    response.body = Buffer(std::min(wanted_.range.length, most_bytes_reserved));
    response.body.resize(0);
}

void BodyReader::read_content_range() {
    const std::string text = response_.header("content-range");  // "bytes 100-199/5000", or "bytes 100-199/*"
    const auto number_after = [&](char mark) { return leading_number(text.substr(text.find(mark) + 1)); };
    const auto first = number_after(' ');
    const auto last = number_after('-');
    if (text.find('/') != std::string::npos) total_ = number_after('/');
    if (!first || (!last && !total_))
        fail(Fault::other, "the server sent part of '", wanted_.key, "' without saying which");
    position_ = *first;
    if (last) part_end_ = *last + 1;
    if (!total_ && wanted_.range.from_end) total_ = part_end_;
}

bool BodyReader::take(ByteView bytes) {
    if (response_.is_unread) return false;
    const Range& range = wanted_.range;
    const std::uint64_t start = position_;
    position_ += bytes.size();
    if (!range.from_end) {
        const std::uint64_t first = std::clamp(range.offset, start, position_);
        bytes = bytes.subspan(first - start, std::clamp(end_of(range), first, position_) - first);
    }
    Buffer& body = response_.body;
    const std::size_t kept = body.size();
    if (std::min(kept + bytes.size(), range.length) > wanted_.size_limit) {
        fail_oversized(wanted_.key, wanted_.size_limit);
    }
    body.resize(kept + bytes.size());
    std::ranges::copy(bytes, body.data() + kept);
    if (range.from_end && body.size() / 2 > range.length) keep_tail(range.length);
    return !total_ || position_ < end_of(range) || response_.status == status::partial_content ||
           *total_ - position_ <= most_bytes_drained;
}

void BodyReader::keep_tail(std::uint64_t size) {
    Buffer& body = response_.body;
    if (body.size() <= size) return;
    std::memmove(body.data(), body.data() + body.size() - size, size);
    body.resize(size);
}

bool BodyReader::finish() {
    if (wanted_.range.from_end) keep_tail(wanted_.range.length);
    if (!total_ && part_end_) return position_ == *part_end_;
    response_.total_size = total_.value_or(position_);
    return !total_ || response_.is_unread || response_.body.size() == wanted_.range.length;
}

}  // namespace h5zarr::remote
