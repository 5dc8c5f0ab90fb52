#include "array/transfer.hpp"

#include "array/pool.hpp"

namespace h5zarr {

void for_each_key_group(const Layout& layout, const Plan& plan, FunctionRef<void(std::span<KeyParts>)> visit) {
    constexpr std::size_t most_keys = 16384;
    std::vector<KeyParts> keys;
    IndexMap<std::size_t> shard_places;
    for (std::size_t part = 0, parts = plan.parts(); part < parts; ++part) {
        const Coordinates key = layout.key_of(plan.chunk(part));
        if (layout.slot_count() > 1) {
            auto place = shard_places.find(IndexView(key));
            if (place == shard_places.end()) {
                place = shard_places.emplace(key.to_vector(), keys.size()).first;
                keys.push_back({key.to_vector(), {}});
            }
            keys[place->second].parts.push_back(part);
            continue;
        }
        if (keys.size() == most_keys) {
            visit(keys);
            keys.clear();
        }
        keys.push_back({key.to_vector(), {part}});
    }
    visit(keys);
}

void copy_in_parallel(const Lattice& lattice, std::size_t element_size, bool may_split, LatticeVisitor copy) {
    constexpr std::size_t bytes_per_slice = std::size_t{1} << 20U;
    const Index iterations = lattice.outermost().count;
    const Index slices = may_split ? std::min(iterations, lattice.size() * element_size / bytes_per_slice) : 1;
    if (slices <= 1) return copy(lattice);
    const Index each = (iterations + slices - 1) / slices;
    Pool::instance().parallel_for((iterations + each - 1) / each, [&](std::size_t i) {
        copy(lattice.slice(i * each, std::min(each, iterations - i * each)));
    });
}

void for_each_copy(std::size_t count, std::size_t bytes, FunctionRef<void(std::size_t)> copy) {
    constexpr std::size_t least_bytes_to_share = std::size_t{384} << 10U;  // about what waking a worker costs
    if (bytes >= least_bytes_to_share) return Pool::instance().parallel_for(count, copy);
    for (std::size_t i = 0; i < count; ++i) copy(i);
}

bool is_small_hyperslab(const Selection& selection, Index elements, const Mover& mover) {
    constexpr Index most_elements = 16384;
    constexpr std::size_t most_bytes = std::size_t{128} << 10U;
    return std::holds_alternative<Hyperslab>(selection) && elements <= most_elements &&
           elements * mover.to_size <= most_bytes;
}

}  // namespace h5zarr
