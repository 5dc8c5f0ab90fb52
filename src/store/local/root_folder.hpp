#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "store/local/key_path.hpp"

namespace h5zarr::local {

/// A store's own folder. It is found by its path once, and from then on is held open: the store follows it through a
/// rename, and never takes another folder of that name for it. Any thread may call.
class RootFolder {
public:
    explicit RootFolder(const std::string& path);
    RootFolder(const RootFolder&) = delete;
    RootFolder& operator=(const RootFolder&) = delete;
    ~RootFolder();

    /// The absolute path by which it was opened.
    [[nodiscard]] const std::string& path() const { return path_; }
    /// Nothing while the folder has yet to be made.
    std::optional<KeyPath> find();
    KeyPath find_or_make(bool sync);
    /// For a store that has deleted itself, and may be made anew.
    void forget() { is_forgotten_ = true; }

private:
    bool try_open();

    std::string path_;
    std::atomic<int> descriptor_ = -1;  ///< set once, so that no thread is left with a closed one
    std::atomic<bool> is_forgotten_ = false;
};

}  // namespace h5zarr::local
