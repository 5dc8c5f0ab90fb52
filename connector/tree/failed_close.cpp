#include "tree/failed_close.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace h5zarr {

FailedClose::FailedClose(Store& store, const std::vector<std::string>& keys) {
    is_known_ = attempt([&] {
        for (const std::string& key : keys) versions_[key] = store.version(key);
    });
}

bool FailedClose::may_retry(Store& store) const {
    return is_known_ && std::ranges::all_of(versions_, [&](const auto& known) {
               return known.second != "" && store.version(known.first) == known.second;
           });
}

}  // namespace h5zarr
