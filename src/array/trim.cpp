#include "array/trim.hpp"

#include "array/io_strategy.hpp"

namespace h5zarr {
namespace {

/// Up to this many keys are tried without asking which exist; and up to this many where the host cannot tell.
constexpr double few_keys = 256;
constexpr double most_keys_tried = 1e6;

}  // namespace

Trim::Trim(const Layout& layout, OuterRegion region, bool must_list) : layout_(layout), region_(std::move(region)) {
    const Shape& edges = layout.metadata().chunk_shape;
    Shape outer_keys;
    double affected = 0;
    double untouched = 1;
    for (std::size_t d = 0; d < edges.size(); ++d) {
        outer_keys.push_back(region_.outer[d] / edges[d] + (region_.outer[d] % edges[d] != 0 ? 1 : 0));
        const Index whole = std::min(outer_keys[d], region_.start(d) / edges[d]);
        affected =
            affected * static_cast<double>(outer_keys[d]) + untouched * static_cast<double>(outer_keys[d] - whole);
        untouched *= static_cast<double>(whole);
    }
    if (affected == 0) return;
    std::vector<ChunkIndex> keys;
    try {
        if (must_list || affected > few_keys) {
            for (const Entry& entry : layout.store().list_deep(layout.path())) {
                auto key = layout.metadata().keys.parse(entry.name, edges.size());
                if (key && region_.meets(*key, edges)) keys.push_back(std::move(*key));
            }
            has_listed_ = true;
        }
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        if (affected > most_keys_tried) {
            fail(Fault::unsupported, "resizing array '", layout.path(),
                 "' would take more than a million requests, since the host cannot list its chunks");
        }
    }
    examine(has_listed_ ? keys : possible_keys(outer_keys));
}

std::vector<ChunkIndex> Trim::possible_keys(const Shape& outer_keys) const {
    // One box of keys for each dimension: those that it affects and no earlier one does.
    std::vector<ChunkIndex> keys;
    Shape end = outer_keys;
    for (std::size_t d = 0; d < end.size(); ++d) {
        Shape first(end.size());
        first[d] = std::min(end[d], region_.start(d) / layout_.metadata().chunk_shape[d]);
        if (first[d] < end[d] && std::ranges::count(end, 0) == 0) {
            Coordinates key(end.size());
            key[d] = first[d];
            for (bool more = true; more; more = key.advance(first, end)) keys.push_back(key.to_vector());
        }
        end[d] = first[d];
    }
    return keys;
}

void Trim::examine(const std::vector<ChunkIndex>& keys) {
    Mutex mutex;
    layout_.io().for_each_key(keys.size(), layout_.merge_size(), [&](std::size_t i) {
        const std::string name = layout_.store_key(keys[i]);
        const bool is_beyond = region_.contains(keys[i], layout_.metadata().chunk_shape);
        if (is_beyond ? !has_listed_ && !layout_.store().version(name) : !has_values(keys[i])) return;
        const MutexLock lock(mutex);
        is_beyond ? beyond_.push_back(name) : on_edge_.push_back(keys[i]);
    });
}

bool Trim::has_values(IndexView key) const {
    std::optional<Value> value = layout_.store().get({layout_.store_key(key)});
    if (!value) return false;
    const std::optional<Buffer> stored = std::move(value->bytes);
    const Slots slots = layout_.source().split(key, stored);
    bool found = false;
    for (std::size_t slot = 0; slot < slots.size() && !found; ++slot) {
        const Coordinates index = layout_.chunk_in(key, slot);
        if (!slots[slot] || !region_.meets(index, layout_.chunk_shape())) continue;
        const Chunk chunk = layout_.decode(index, slots[slot]);
        FillTest test(layout_, index, chunk);
        region_.for_each_box(index, layout_.chunk_shape(), [&](const Lattice& box) {
            for_each_run(box, [&](Index first, Index count) { found = found || !test.is_unwritten(first, count); });
        });
    }
    return found;
}

void Trim::run(Store& store) const {
    if (!beyond_.empty()) store.erase(beyond_);
    layout_.io().for_each_key(on_edge_.size(), layout_.merge_size(), [&](std::size_t i) {
        store.update(layout_.store_key(on_edge_[i]),
                     [&](const std::optional<Buffer>& stored) { return trimmed(on_edge_[i], stored); });
    });
}

std::optional<Rope> Trim::trimmed(IndexView key, const std::optional<Buffer>& stored) const {
    if (!stored) return std::nullopt;
    Slots slots = layout_.source().split(key, stored);
    std::vector<Buffer> encoded(slots.size());
    Pool::instance().parallel_for(slots.size(), [&](std::size_t slot) {
        const Coordinates index = layout_.chunk_in(key, slot);
        if (region_.contains(index, layout_.chunk_shape())) slots[slot].reset();
        if (!slots[slot] || !region_.meets(index, layout_.chunk_shape())) return;
        Chunk chunk = layout_.decode(index, slots[slot]);
        const std::size_t size = layout_.element_size();
        region_.for_each_box(index, layout_.chunk_shape(), [&](const Lattice& box) {
            for_each_run(box, [&](Index first, Index count) {
                layout_.plain_mover().move({chunk.data() + first * size, size, layout_.fill_element(), 0, count});
            });
        });
        encoded[slot] = layout_.encode(index, chunk);
        slots[slot] = encoded[slot].view();
    });
    Rope value = layout_.source().assemble(key, slots);
    for (Buffer& chunk : encoded) value.keep(std::move(chunk));
    return value;
}

}  // namespace h5zarr
