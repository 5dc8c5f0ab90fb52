#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <utility>

namespace h5zarr {

using ByteView = std::span<const std::byte>;
using ByteSpan = std::span<std::byte>;

inline ByteView bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

/// Asks for memory's pages in one call, which costs less than a fault for each. It changes no byte.
void fault_in(ByteSpan memory);

/// For a caller's buffer that is about to be overwritten: faults it in, if it has no pages yet and is of middling size.
/// A small buffer would not repay the system calls, and a large one is filled by several threads, which share its
/// faults.
void fault_in_if_fresh(ByteSpan memory);

/// Allocates and faults in spare blocks for buffers of these sizes, which are soon to be made. Stops when the spare
/// blocks reach their limit, or `go_on` returns false.
void preallocate_buffers(std::span<const std::size_t> sizes, const std::function<bool()>& go_on);

/// Owned bytes that start out uninitialised. Any thread may make or drop one.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(std::size_t size);
    static Buffer copy_of(ByteView bytes);

    Buffer(Buffer&& other) noexcept { swap(other); }
    Buffer& operator=(Buffer&& other) noexcept {
        swap(other);
        return *this;
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    [[nodiscard]] std::byte* data() { return data_; }
    [[nodiscard]] const std::byte* data() const { return data_; }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] ByteSpan span() { return {data_, size_}; }
    [[nodiscard]] ByteView view() const { return {data_, size_}; }

    /// Keeps the leading bytes. Shrinking never moves them.
    void resize(std::size_t size);

private:
    void swap(Buffer& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    std::byte* data_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

}  // namespace h5zarr
