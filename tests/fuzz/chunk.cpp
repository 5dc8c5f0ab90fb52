// The first line is JSON, [dtype, chunk shape, codecs], and the rest is a chunk. It is decoded as it is, and then
// taken as values to encode.
#include <algorithm>

#include "codec/chain.hpp"
#include "codec/numpy_type.hpp"
#include "codec/settings.hpp"
#include "target.hpp"

namespace h5zarr {
namespace {

bool decodes(const CodecChain& chain, const ChunkSpec& chunk, ByteView stored, std::string& elements) {
    try {
        if (chunk.type.is_variable()) {
            elements.clear();
            for (const std::string& value : chain.decode_values(stored)) elements += value;
        } else {
            elements.resize(volume(chunk.shape) * chunk.type.size);
            chain.decode(stored, std::as_writable_bytes(std::span(elements)));
        }
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

void fuzz(std::string_view input) {
    const std::size_t end = std::min(input.find('\n'), input.size());
    const Json head = parse_json(input.substr(0, end));
    if (!head.is_array() || head.size() != 3) return;
    const ChunkSpec chunk{parse_numpy_type(head[0]), parse_lengths(head[1], "the shape", 1), ""};
    const CodecChain chain(parse_codec_list(head[2]), chunk);
    const Index count = volume(chunk.shape);
    if (count * std::max<std::size_t>(chunk.type.size, 1) > 4096) return;

    std::string values(input.substr(std::min(end + 1, input.size())));
    std::string decoded;
    decodes(chain, chunk, Buffer::copy_of(bytes_of(values)).view(), decoded);

    Buffer stored;
    if (chunk.type.is_variable()) {
        std::vector<std::string> parts(count);
        parts.back() = values;
        stored = chain.encode_values(parts);
    } else {
        values.resize(count * chunk.type.size);
        stored = chain.encode(bytes_of(values));
    }
    expect(stored.size() <= chain.max_encoded_size());
    const bool is_exact = decodes(chain, chunk, stored.view(), decoded) && decoded == values;
    // Any byte but 0 is a true boolean.
    expect(is_exact || chain.is_lossy() || chunk.type.kind == Kind::boolean);
}

}  // namespace h5zarr
