#pragma once

#include <sys/stat.h>

#include <memory>
#include <string>

#include "store/local/posix.hpp"
#include "store/store.hpp"

namespace h5zarr::local {

/// The open file of a key. Writers replace files and never change one, so it is a snapshot.
class KeyFile final : public Snapshot {
public:
    /// Opens `path`, relative to `folder`, with O_RDONLY or O_RDWR. Null where it is absent. Throws, without
    /// waiting, where it is anything but a regular file or a symbolic link to one.
    static std::unique_ptr<KeyFile> open(int folder, const std::string& path, int access, const std::string& key);

    KeyFile(Descriptor file, std::string key);

    [[nodiscard]] std::uint64_t size() const override { return static_cast<std::uint64_t>(status_.st_size); }
    [[nodiscard]] Version version() const override;
    void read(std::span<const Scatter> parts) const override;

    [[nodiscard]] int descriptor() const { return file_.get(); }
    [[nodiscard]] std::uint64_t inode() const { return status_.st_ino; }

private:
    Descriptor file_;
    std::string key_;
    struct stat status_{};
};

}  // namespace h5zarr::local
