#pragma once

#include <filesystem>

#include "store/helpers.hpp"
#include "store/local/local_store.hpp"
#include "support/temporary_folder.hpp"

namespace h5zarr::testing {

namespace fs = std::filesystem;

struct OnDisk {
    TemporaryFolder folder;
    fs::path root = folder / "s.zarr";
    LocalStore store{root, {}};

    /// Everything on the disk, temporary or not.
    [[nodiscard]] Names files() const {
        Names names;
        for (const auto& item : fs::recursive_directory_iterator(folder.path())) {
            names.push_back(item.path().lexically_relative(folder.path()));
        }
        std::ranges::sort(names);
        return names;
    }
};

/// Makes a forked child a user whom permissions bind. Root is denied nothing.
inline bool drop_root() {
    constexpr uid_t nobody = 65534;
    return ::geteuid() != 0 || ::setuid(nobody) == 0;
}

}  // namespace h5zarr::testing
