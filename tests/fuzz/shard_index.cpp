// The first byte chooses the sharding, and the rest is a shard.
#include "codec/shard_index.hpp"

#include "target.hpp"

void h5zarr::fuzz(std::string_view input) {
    if (input.empty()) return;
    const unsigned choice = static_cast<unsigned char>(input[0]);
    Sharding sharding{
        {1, 2}, {{"bytes"}}, {{"bytes", {{"endian", (choice & 1U) != 0 ? "big" : "little"}}}}, (choice & 2U) != 0};
    if ((choice & 4U) != 0) sharding.index_codecs.push_back({"crc32c"});
    const Shape shape{1 + (choice >> 3U & 3U), 4};
    const ShardIndexCodec index(sharding, shape);
    const ByteView shard = bytes_of(input.substr(1));

    std::vector<std::optional<ByteView>> chunks;
    for (const ShardSlot& slot : index.slots_of(shard)) {
        chunks.push_back(slot.is_present() ? std::optional(shard.subspan(slot.offset, slot.length)) : std::nullopt);
    }
    expect(index.slots_of(index.assemble(chunks).joined().view()).size() == chunks.size());
    Buffer elements(volume(shape));
    CodecChain({sharding_codec(sharding)}, {{}, shape, ""}).decode(shard, elements.span());
}
