#include "base/options.hpp"

#include "target.hpp"

void h5zarr::fuzz(std::string_view input) {
    const Options options = parse_options(input);
    expect((options.format == 2 || options.format == 3) && options.requests > 0);
}
