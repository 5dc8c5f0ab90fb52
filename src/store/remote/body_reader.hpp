#pragma once

#include <optional>

#include "store/remote/message.hpp"

namespace h5zarr::remote {

/// The Range header for a request; nothing where it wants the whole value.
std::optional<std::string> range_header(const Range& range);

/// Keeps the part of a body that a request wants, as the bytes arrive, whether the server sends that part, more than
/// it, or all of the value. Of the body of a failure it keeps the start.
class BodyReader {
public:
    /// The response must have its status and headers. Throws where they announce more than the request's limit.
    BodyReader(const Request& request, Response& response);

    /// False once the rest is large and of no use.
    bool take(ByteView bytes);
    /// False where less arrived than was announced.
    bool finish();

private:
    void read_content_range();
    void keep_tail(std::uint64_t size);

    Get wanted_;
    Response& response_;
    std::optional<std::uint64_t> total_;
    std::optional<std::uint64_t> part_end_;  ///< in the value, of a partial answer
    std::uint64_t position_ = 0;             ///< in the value, of the next byte to arrive
};

}  // namespace h5zarr::remote
