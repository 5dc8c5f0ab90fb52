#include "codec/vlen.hpp"

#include "codec/byte_order.hpp"
#include "codec/codec.hpp"

namespace h5zarr {
namespace {

constexpr std::size_t vlen_word = sizeof(std::uint32_t);

/// Gives `visit` each value that `packed` holds whole, and returns whether that was all of them.
template <class Visit>
bool walk_packed(ByteView packed, Index count, const Visit& visit) {
    if (packed.size() < vlen_word) return false;
    if (const auto stated = load_scalar<std::uint32_t>(packed.data()); stated != count) {
        fail(Fault::damaged, "the chunk holds ", stated, " variable-length values where ", count, " are expected");
    }
    std::size_t at = vlen_word;
    for (Index i = 0; i < count; ++i) {
        if (packed.size() - at < vlen_word) return false;
        const auto length = load_scalar<std::uint32_t>(packed.data() + at);
        at += vlen_word;
        if (at + length > max_variable_chunk_bytes) {
            fail(Fault::damaged, "a variable-length value of ", length, " bytes passes the limit of a chunk");
        }
        if (packed.size() - at < length) return false;
        visit(text_of(packed.subspan(at, length)));
        at += length;
    }
    if (at != packed.size()) fail(Fault::damaged, "the chunk goes on after its last variable-length value");
    return true;
}

}  // namespace

Buffer pack_values(std::span<const std::string_view> values) {
    std::uint64_t size = vlen_word;
    for (const std::string_view value : values) size += vlen_word + value.size();
    if (size > max_variable_chunk_bytes) {
        fail(Fault::unsupported, "a chunk of ", size, " bytes of variable-length values is larger than the limit of ",
             max_variable_chunk_bytes >> 30U, " GiB");
    }
    Buffer packed(size);
    store_scalar(packed.data(), static_cast<std::uint32_t>(values.size()));
    std::byte* at = packed.data() + vlen_word;
    for (const std::string_view value : values) {
        store_scalar(at, static_cast<std::uint32_t>(value.size()));
        at = std::ranges::copy(bytes_of(value), at + vlen_word).out;
    }
    return packed;
}

std::vector<std::string_view> unpack_values(ByteView packed, Index count) {
    std::vector<std::string_view> values;
    values.reserve(std::min<Index>(count, packed.size() / vlen_word));
    if (!walk_packed(packed, count, [&](std::string_view value) { values.push_back(value); })) {
        fail(Fault::damaged, "the chunk ends after ", values.size(), " of its ", count, " variable-length values");
    }
    return values;
}

void check_start_of_packed(ByteView start, Index count) {
    walk_packed(start, count, [](std::string_view /*value*/) {});
}

CodecPtr make_vlen(const Settings& /*settings*/, Stage& stage) {
    if (!stage.chunk.type.is_variable()) fail(Fault::unsupported, "it needs a type of variable length");
    return nullptr;
}

}  // namespace h5zarr
