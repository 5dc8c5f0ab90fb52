#include "select/peel.hpp"

namespace h5zarr {

void peel(Run run, IndexView shape, FunctionRef<void(IndexView, IndexView)> visit) {
    const std::size_t rank = shape.size();
    if (rank == 0 && run.length > 0) return visit({}, {});
    while (run.length > 0) {
        const Coordinates corner = unravel(run.offset, shape);
        Coordinates lengths(rank);
        // Take whole dimensions, from the last, while the run is aligned with them and long enough.
        std::size_t d = rank - 1;
        Index inner = 1;
        Index fitting = run.length;
        for (; d > 0 && corner[d] == 0 && fitting >= shape[d]; --d) {
            lengths[d] = shape[d];
            inner *= shape[d];
            fitting /= shape[d];
        }
        lengths[d] = std::min(fitting, shape[d] - corner[d]);
        for (std::size_t outer = 0; outer < d; ++outer) lengths[outer] = 1;
        visit(corner, lengths);
        run.offset += lengths[d] * inner;
        run.length -= lengths[d] * inner;
    }
}

}  // namespace h5zarr
