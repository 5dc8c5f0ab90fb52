#include "array/reading.hpp"

#include "array/pool.hpp"

namespace h5zarr {
namespace {

/// Raw bytes pass through a window that stays in the processor's cache.
constexpr std::size_t window_bytes = std::size_t{256} << 10U;
/// A system call costs about as much as reading this much more, and opening a file this much.
constexpr std::size_t call_cost_bytes = 4096;
constexpr std::size_t open_cost_bytes = 32768;

void read_range(const Snapshot& value, std::uint64_t offset, ByteSpan into) {
    const Scatter part{offset, into};
    value.read({&part, 1});
}

}  // namespace

bool Reading::may_split() const { return kept.size() < Pool::threads(); }

void Reading::deliver(std::size_t part, const Fetched& fetched) const {
    if (out_ == nullptr) return;
    const bool split = may_split();
    const auto copy = [&](const Lattice& lattice) {
        if (!fetched.exists) return fill_memory(lattice, layout.fill_element(), out_, mover_);
        copy_from_chunk(lattice, fetched.chunk.data(), out_, mover_);
    };
    if (!split) return plan.walk(part, copy);
    plan.walk(part, [&](const Lattice& lattice) { copy_side_by_side(lattice, mover_.to_size, true, copy); });
}

ByteSpan Reading::place_in_memory(std::size_t part, IndexView index) const {
    const Index elements = layout.elements(index);
    ByteSpan place;
    if (out_ == nullptr || mover_.convert != nullptr || plan.selected(part) != elements) return place;
    plan.walk(part, [&](const Lattice& lattice) {
        if (lattice.size() != elements || !lattice.is_run(mover_.to_size)) return;
        place = {out_ + lattice.memory, elements * mover_.to_size};
    });
    return place;
}

void Reading::charge(IndexView index, std::size_t bytes) const {
    const std::lock_guard lock(holdings.cache.mutex);
    holdings.chunks.trace(index).bytes += bytes;
}

void Reading::keep_or_charge(std::size_t part, IndexView index, Fetched fetched) const {
    deliver(part, fetched);
    if (!kept[part]) return charge(index, layout.decoded_size(index));
    holdings.chunks.put(index, std::make_shared<const Fetched>(std::move(fetched)));
}

void Reading::accept(std::size_t part, std::optional<ByteView> encoded) const {
    if (is_cancelled()) return;
    (encoded ? holdings.met_stored : holdings.met_absent) = true;
    const Coordinates index = plan.chunk(part);
    if (!encoded) return keep_or_charge(part, index, {});
    if (const ByteSpan place = kept[part] ? ByteSpan() : place_in_memory(part, index); !place.empty()) {
        layout.decode_into(index, *encoded, place);
        return charge(index, place.size());
    }
    keep_or_charge(part, index, {true, layout.decode(index, encoded)});
}

void Reading::accept_from(std::size_t part, const Snapshot& value, std::uint64_t offset, std::uint64_t length) const {
    holdings.met_stored = true;
    const Coordinates index = plan.chunk(part);
    const std::uint64_t longest = layout.max_encoded_size(index);
    if (length > longest || (layout.is_raw() && length != layout.decoded_size(index))) {
        fail(Fault::damaged, layout.name_of_key(layout.key_of(index)), ": the chunk has ", length, " bytes, where ",
             layout.is_raw() ? "it should have " : "the most is ", longest);
    }
    if (!layout.is_raw()) {
        Buffer encoded = layout.naming(layout.key_of(index), [&] { return Buffer(length); });
        read_range(value, offset, encoded.span());
        return accept(part, encoded.view());
    }
    std::size_t lattices = 0;
    if (!kept[part]) plan.walk(part, [&](const Lattice&) { ++lattices; });
    if (kept[part] || (lattices > 1 && lattices * call_cost_bytes > length)) {
        Fetched fetched{true, layout.uninitialised(index)};
        read_range(value, offset, fetched.chunk.bytes.span());
        return keep_or_charge(part, index, std::move(fetched));
    }
    std::atomic<std::size_t> cost{open_cost_bytes};
    plan.walk(part, [&](const Lattice& lattice) {
        copy_side_by_side(lattice, mover_.to_size, may_split(),
                          [&](const Lattice& slice) { cost += read_in_place(slice, value, offset); });
    });
    charge(index, cost);
}

/// Returns what it cost, in bytes.
std::size_t Reading::read_in_place(const Lattice& lattice, const Snapshot& value, std::uint64_t offset) const {
    const std::size_t size = layout.element_size();
    const std::size_t reach = lattice.reach() * size;
    if (mover_.convert == nullptr && lattice.is_run(size)) {
        read_range(value, offset + lattice.chunk * size, {out_ + lattice.memory, reach});
        return reach + call_cost_bytes;
    }
    const Step outer = lattice.outermost();
    const std::size_t pitch = outer.chunk * size;
    const std::size_t turn_reach = reach - (outer.count - 1) * pitch;
    const bool has_gaps = pitch > turn_reach + call_cost_bytes;
    if (outer.count == 1 || (reach <= window_bytes && !has_gaps)) {
        Buffer window(reach <= window_bytes && reach > call_cost_bytes ? window_bytes : reach);
        read_range(value, offset + lattice.chunk * size, window.span().first(reach));
        Lattice inside = lattice.slice(0, outer.count);
        inside.chunk = 0;
        copy_from_chunk(inside, window.data(), out_, mover_);
        return reach + call_cost_bytes;
    }
    const Index each = has_gaps ? 1 : std::clamp<Index>(window_bytes / pitch, 1, outer.count - 1);
    std::size_t cost = 0;
    for (Index turn = 0; turn < outer.count; turn += each) {
        cost += read_in_place(lattice.slice(turn, std::min(each, outer.count - turn)), value, offset);
    }
    return cost;
}

}  // namespace h5zarr
