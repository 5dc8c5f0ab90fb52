#include "array/trim.hpp"

#include "array/pool.hpp"

namespace h5zarr {
namespace {

constexpr Index unlimited = ~Index{0};
/// Up to this many keys are tried without asking which exist; and up to this many where the host cannot tell.
constexpr double few_keys = 256;
constexpr double most_keys_tried = 1e6;

}  // namespace

Trim::Trim(const Layout& layout, const Shape& old_shape, const Shape& new_shape) : layout_(layout) {
    const Shape& edges = layout.metadata.chunk_shape;
    Shape old_keys;
    double affected = 0;
    double untouched = 1;
    for (std::size_t d = 0; d < edges.size(); ++d) {
        limit_.push_back(new_shape[d] < old_shape[d] ? new_shape[d] : unlimited);
        old_keys.push_back(old_shape[d] / edges[d] + (old_shape[d] % edges[d] != 0 ? 1 : 0));
        const Index whole = std::min(old_keys[d], limit_[d] / edges[d]);
        affected = affected * static_cast<double>(old_keys[d]) + untouched * static_cast<double>(old_keys[d] - whole);
        untouched *= static_cast<double>(whole);
    }
    if (affected == 0) return;
    if (affected <= few_keys) {
        try_all(old_keys);
        return;
    }
    try {
        for (const Entry& entry : layout.store.list_deep(layout.path)) {
            if (const auto key = layout.metadata.keys.parse(entry.name, edges.size())) classify(*key);
        }
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        if (affected > most_keys_tried) {
            fail(Fault::unsupported, "shrinking array '", layout.path,
                 "' would take more than a million requests, since the host cannot list its chunks");
        }
        try_all(old_keys);
    }
}

void Trim::try_all(const Shape& old_keys) {
    // One box of keys for each dimension: those that it affects and no earlier one does.
    Shape end = old_keys;
    for (std::size_t d = 0; d < end.size(); ++d) {
        Shape first(end.size());
        first[d] = std::min(end[d], limit_[d] / layout_.metadata.chunk_shape[d]);
        if (first[d] < end[d] && std::ranges::count(end, 0) == 0) {
            Coordinates key(end.size());
            key[d] = first[d];
            for (bool more = true; more; more = key.advance(first, end)) classify(key);
        }
        end[d] = first[d];
    }
}

void Trim::classify(IndexView key) {
    if (is_beyond(key, layout_.metadata.chunk_shape)) {
        beyond_.push_back(layout_.name_of_key(key));
    } else if (crosses_edge(key, layout_.metadata.chunk_shape)) {
        on_edge_.emplace_back(key.begin(), key.end());
    }
}

bool Trim::is_beyond(IndexView index, const Shape& edges) const {
    for (std::size_t d = 0; d < index.size(); ++d) {
        if (limit_[d] == 0 || index[d] > (limit_[d] - 1) / edges[d]) return true;
    }
    return false;
}

bool Trim::crosses_edge(IndexView index, const Shape& edges) const {
    for (std::size_t d = 0; d < index.size(); ++d) {
        if (index[d] >= limit_[d] / edges[d]) return true;
    }
    return false;
}

void Trim::run() const {
    if (!beyond_.empty()) layout_.store.erase(beyond_);
    const auto update = [this](std::size_t i) {
        layout_.store.update(layout_.name_of_key(on_edge_[i]),
                             [&](const std::optional<Buffer>& stored) { return trimmed(on_edge_[i], stored); });
    };
    if (layout_.store.is_remote())
        return Pool::instance().spread_waiting(on_edge_.size(), layout_.merge_size(), update);
    Pool::instance().spread(on_edge_.size(), update);
}

std::optional<Buffer> Trim::trimmed(IndexView key, const std::optional<Buffer>& stored) const {
    if (!stored) return std::nullopt;
    Slots slots = layout_.split(key, stored);
    std::vector<Buffer> encoded(slots.size());
    Pool::instance().spread(slots.size(), [&](std::size_t slot) {
        const Coordinates index = layout_.chunk_in(key, slot);
        if (is_beyond(index, layout_.chunk_shape)) slots[slot].reset();
        if (!slots[slot] || !crosses_edge(index, layout_.chunk_shape)) return;
        Chunk chunk = layout_.decode(index, slots[slot]);
        clear_beyond(index, chunk);
        encoded[slot] = layout_.encode(index, chunk);
        slots[slot] = encoded[slot].view();
    });
    return layout_.shards ? layout_.shards->assemble(slots) : std::move(encoded.front());
}

void Trim::clear_beyond(IndexView index, Chunk& chunk) const {
    const Shape& edges = layout_.chunk_shape;
    const Coordinates strides = packed_strides(edges, layout_.element_size());
    for (std::size_t d = 0; d < edges.size(); ++d) {
        const Index kept = limit_[d] - index[d] * edges[d];
        if (kept >= edges[d]) continue;
        Lattice tail(0, kept * strides[d]);
        for (std::size_t k = 0; k < edges.size(); ++k) tail.nest({edges[k] - (k == d ? kept : 0), 0, strides[k]});
        fill_memory(tail, layout_.fill_element(), chunk.data(), layout_.same);
    }
}

}  // namespace h5zarr
