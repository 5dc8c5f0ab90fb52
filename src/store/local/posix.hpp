#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

namespace h5zarr::local {

/// Starts the name of each temporary file and folder. Listings leave these out.
inline constexpr std::string_view temporary_prefix = ".h5zarr-tmp-";

/// A name with `temporary_prefix` that no other thread, process or node picks.
std::string unique_temporary_name();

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
    int release() { return std::exchange(number_, -1); }

private:
    int number_ = -1;
};

/// Whether the last call failed because its path leads nowhere.
inline bool was_absent() { return errno == ENOENT || errno == ENOTDIR; }

/// Throws "cannot <action> '<key>': <cause>", with the fault that fits the cause.
[[noreturn]] void fail_system(std::string_view action, std::string_view key, int code = errno);

/// Returns once a folder's entries would survive a power loss.
void sync_folder(const std::string& path);

}  // namespace h5zarr::local
