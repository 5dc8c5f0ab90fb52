#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace h5zarr {

/// The keys that a failed close left to write, as they were then. The program has given the store up, and it or
/// another may open it again; so a later attempt may store the old changes only where nobody has written since.
class FailedClose {
public:
    /// If the store does not tell the versions, the keys count as changed.
    FailedClose(Store& store, const std::vector<std::string>& keys);

    [[nodiscard]] bool may_retry(Store& store) const;

private:
    bool is_known_ = false;
    std::map<std::string, std::optional<Version>> versions_;
};

}  // namespace h5zarr
