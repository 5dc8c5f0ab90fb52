#pragma once

#include <functional>
#include <numeric>

#include "array/array.hpp"
#include "codec/shard_index.hpp"
#include "store/open.hpp"
#include "support/faulty_store.hpp"
#include "support/temporary_folder.hpp"

namespace h5zarr::testing {

using Values = std::vector<std::uint32_t>;

inline constexpr std::uint32_t fill_value = 7;

/// A store that lets a test act, or throw, just before each call.
class HookedStore : public FaultyStore {
public:
    using FaultyStore::FaultyStore;
    std::function<void(StoreCall, const std::string&)> hook;

protected:
    void before(StoreCall call, const std::string& key) override {
        if (hook) hook(call, key);
        FaultyStore::before(call, key);
    }
};

/// An array of uint32, or of their decimal text, and the engine's settings.
struct Setup {
    Shape shape;
    Shape chunk;
    Shape shard{};
    bool compressed = true;
    bool text = false;
    bool remote = false;
    bool index_at_start = false;
    std::uint64_t cache = std::uint64_t{64} << 20U;
    unsigned threads = 3;

    [[nodiscard]] ArrayMetadata metadata() const {
        ArrayMetadata metadata{.shape = shape, .chunk_shape = shard.empty() ? chunk : shard};
        metadata.type = text ? DataType{Kind::text, 0} : DataType{Kind::unsigned_integer, 4, std::endian::native};
        metadata.fill = text ? std::to_string(fill_value) : std::string(reinterpret_cast<const char*>(&fill_value), 4);
        metadata.codecs = {serializer_for(metadata.type)};
        if (compressed) metadata.codecs.push_back(*compressor_from_option("zstd:1", 4));
        if (shard.empty()) return metadata;
        const std::vector<CodecSpec> index{serializer_for({Kind::unsigned_integer, 8}), {"crc32c"}};
        metadata.codecs = {sharding_codec({chunk, metadata.codecs, index, index_at_start})};
        return metadata;
    }
};

/// A store with one array, "a".
class Rig {
public:
    explicit Rig(const Setup& setup) : Rig(setup, setup.metadata()) {}

    Rig(const Setup& setup, const ArrayMetadata& metadata) {
        configure_engine({.threads = setup.threads, .cache_bytes = setup.cache});
        store = std::make_shared<HookedStore>(plain());
        if (setup.remote) store->pretend_remote();
        hierarchy = Hierarchy::create(store, {}, group_document(3), false);
        hierarchy->add("a", array_document(metadata));
    }

    /// The array, with the store's counts set to zero.
    [[nodiscard]] Array open() const {
        const Lookup found = look_up(*hierarchy);
        store->reset();
        return {hierarchy, "a", parse_array(*found.document), ArrayOrigin::of(found, {})};
    }

    /// The array as another process has it, whose calls are neither counted nor failed.
    [[nodiscard]] Array open_apart() const {
        const auto other = Hierarchy::open(plain(), {}, true);
        return {other, "a", parse_array(*other->read("a")), {}};
    }

    [[nodiscard]] std::shared_ptr<Store> plain() const { return open_store(folder_ / "s.zarr", {}); }

    std::shared_ptr<HookedStore> store;
    std::shared_ptr<Hierarchy> hierarchy;

private:
    static Lookup look_up(Hierarchy& nodes) { return nodes.read_all(std::array{std::string("a")}).front(); }

    TemporaryFolder folder_;
};

inline std::vector<Span> box(const Shape& corner, const Shape& lengths) {
    std::vector<Span> spans;
    for (std::size_t d = 0; d < corner.size(); ++d) spans.push_back({corner[d], 1, 1, lengths[d]});
    return spans;
}

inline std::vector<Span> all_of(const Array& array) {
    return box(Shape(array.metadata().shape.size()), array.metadata().shape);
}

inline Values counting(std::size_t count, std::uint32_t first = 100) {
    Values values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

inline Values read(Array& array, const Selection& selection) {
    Values values;
    if (array.metadata().type.is_variable()) {
        for (const std::string& text : array.read_values(selection)) values.push_back(std::stoul(text));
    } else {
        values.resize(element_count(selection, array.metadata().shape.size()));
        array.read(selection, reinterpret_cast<std::byte*>(values.data()));
    }
    return values;
}

inline void write(Array& array, const Selection& selection, const Values& values) {
    if (!array.metadata().type.is_variable()) {
        return array.write(selection, reinterpret_cast<const std::byte*>(values.data()));
    }
    std::vector<std::string> texts;
    for (const std::uint32_t value : values) texts.push_back(std::string(value % 3 * 15, '0') + std::to_string(value));
    array.write_values(selection, texts);
}

inline Values read_all(Array& array) { return read(array, all_of(array)); }

inline Values stored_values(const Rig& rig) {
    Array array = rig.open_apart();
    return read_all(array);
}

/// Stores `counting` values in the whole array, and returns them.
inline Values populate(const Rig& rig) {
    Array array = rig.open_apart();
    Values values = counting(volume(array.metadata().shape));
    write(array, all_of(array), values);
    array.flush();
    return values;
}

/// An array's values after a resize.
inline Values reshaped(const Values& values, const Shape& from, const Shape& to) {
    Values result(volume(to), fill_value);
    for (Index offset = 0; offset < result.size(); ++offset) {
        Index source = 0;
        Index stride = 1;
        bool inside = true;
        for (Index d = to.size(), rest = offset; d-- > 0; rest /= to[d], stride *= from[d]) {
            inside = inside && rest % to[d] < from[d];
            source += rest % to[d] * stride;
        }
        if (inside) result[offset] = values[source];
    }
    return result;
}

}  // namespace h5zarr::testing
