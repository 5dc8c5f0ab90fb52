#pragma once

#include <string>
#include <string_view>

namespace h5zarr {

/// Text that is safe to show as part of one line. Each byte of a control code, a line break, a change of writing
/// direction, or a sequence that is not UTF-8 is written as \xNN. Applying it twice changes nothing more.
std::string printable(std::string_view text);

}  // namespace h5zarr
