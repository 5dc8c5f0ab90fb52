// A run is peeled into boxes: partial rows and planes until it is aligned, one block of whole planes, then partial
// planes and rows again. In a 4 x 5 array, the run of 13 elements from offset 3 is three boxes:
//
//     . . . a a
//     b b b b b
//     b b b b b
//     c . . . .
#pragma once

#include "select/function_ref.hpp"
#include "select/grid.hpp"
#include "select/selection.hpp"

namespace h5zarr {

/// Visits a run's boxes in order: at most 2 * rank - 1 of them, or one for a scalar. The run lies inside the shape.
void peel(Run run, IndexView shape, FunctionRef<void(IndexView corner, IndexView lengths)> visit);

}  // namespace h5zarr
