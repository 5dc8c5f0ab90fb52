#include "mapping/region.hpp"

#include "hdf5/space.hpp"
#include "mapping/value.hpp"

namespace h5zarr {
namespace {

Json nested_numbers(const Shape& shape, const Shape& numbers) {
    return nest(shape, [&](Index at) { return numbers[at]; });
}

Shape flat_numbers(const Json& lists, const Shape& shape) {
    Shape numbers;
    unnest(lists, shape, [&](Index, const Json& number) { numbers.push_back(number.get<Index>()); });
    return numbers;
}

}  // namespace

Json region_to_json(hid_t space) {
    const H5S_sel_type kind = check(H5Sget_select_type(space));
    if (kind == H5S_SEL_ALL || kind == H5S_SEL_NONE) return kind == H5S_SEL_ALL ? "all" : "none";
    const auto rank = static_cast<Index>(check(H5Sget_simple_extent_ndims(space)));
    if (kind == H5S_SEL_POINTS) {
        const auto count = static_cast<Index>(check(H5Sget_select_elem_npoints(space)));
        Shape points(count * rank);
        check(H5Sget_select_elem_pointlist(space, 0, count, points.data()));
        return {{"points", nested_numbers({count, rank}, points)}};
    }
    if (check(H5Sis_regular_hyperslab(space)) > 0) {
        Shape slab(4 * rank);
        check(H5Sget_regular_hyperslab(space, slab.data(), &slab[rank], &slab[2 * rank], &slab[3 * rank]));
        return {{"hyperslab", nested_numbers({4, rank}, slab)}};
    }
    const auto count = static_cast<Index>(check(H5Sget_select_hyper_nblocks(space)));
    Shape corners(count * 2 * rank);
    check(H5Sget_select_hyper_blocklist(space, 0, count, corners.data()));
    return {{"blocks", nested_numbers({count, 2, rank}, corners)}};
}

void select_region(hid_t space, const Json& region) {
    check(region == "all" ? H5Sselect_all(space) : H5Sselect_none(space));
    if (region == "all" || region == "none") return;
    const auto rank = static_cast<Index>(check(H5Sget_simple_extent_ndims(space)));
    if (rank == 0) fail(Fault::damaged, "a reference selects part of a scalar");
    if (region.contains("points")) {
        const Index count = region["points"].size();
        check(H5Sselect_elements(space, H5S_SELECT_SET, count, flat_numbers(region["points"], {count, rank}).data()));
    } else if (region.contains("hyperslab")) {
        const Shape slab = flat_numbers(region["hyperslab"], {4, rank});
        check(H5Sselect_hyperslab(space, H5S_SELECT_SET, slab.data(), &slab[rank], &slab[2 * rank], &slab[3 * rank]));
    } else {
        const Shape ones(rank, 1);
        for (const Json& block : region.at("blocks")) {
            Shape corners = flat_numbers(block, {2, rank});
            for (Index dim = 0; dim < rank; ++dim) corners[rank + dim] -= corners[dim] - 1;
            check(H5Sselect_hyperslab(space, H5S_SELECT_OR, corners.data(), nullptr, ones.data(), &corners[rank]));
        }
    }
}

}  // namespace h5zarr
