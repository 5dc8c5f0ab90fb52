#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cerrno>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace h5zarr::local {

/// Starts the name of each temporary file and folder. Listings leave these out.
inline constexpr std::string_view temporary_prefix = ".h5zarr-tmp-";

/// A name that no other thread, process or node picks.
std::string unique_name();
inline std::string unique_temporary_name() { return std::string(temporary_prefix) + unique_name(); }

/// Owns a file descriptor. It is false where the open failed.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    explicit operator bool() const { return number_ >= 0; }
    [[nodiscard]] int get() const { return number_; }
    /// Whether the process uses so few descriptors that this one may stay open, only to save time.
    [[nodiscard]] bool is_spare() const;
    int release() { return std::exchange(number_, -1); }

private:
    int number_ = -1;
};

/// Whether the last call failed because its path leads nowhere.
inline bool was_absent() { return errno == ENOENT || errno == ENOTDIR; }

/// Throws "cannot <action> '<key>': <cause>", with the fault that fits the cause.
[[noreturn]] void fail_system(std::string_view action, std::string_view key, int code = errno);

/// How a folder is opened only to be the base of *at calls, and how to be read, synced or locked too.
inline constexpr int hold_flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
inline constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

inline bool is_same_file(const struct stat& a, const struct stat& b) {
    return a.st_ino == b.st_ino && a.st_dev == b.st_dev;
}

/// What is left of `pieces` after a read or a write of `count` bytes. It shortens the piece in which that stopped.
std::span<iovec> pieces_after(std::span<iovec> pieces, std::size_t count);

/// Whether this process is barred from changing a file or a folder. If so, errno says why.
bool is_write_protected(int base, const char* path);

/// Gives an open file another name. False, with errno set, where that fails.
bool link_open_file(int file, int base, const char* path);

/// True once a folder's entries would survive a power loss. False, with errno set, where that fails.
bool sync_folder(int base, const char* path);

}  // namespace h5zarr::local
