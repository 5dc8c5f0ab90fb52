#pragma once

#include <hdf5.h>

#include <memory>
#include <string>
#include <utility>

#include "base/error.hpp"

namespace h5zarr {

/// Set while HDF5 shuts down. It then closes every id itself, and its API must not be called.
bool& library_is_closing();

/// Owns one reference to an HDF5 id.
class Hid {
public:
    Hid() = default;
    /// Takes the result of an HDF5 call, and throws if that is a failure.
    explicit Hid(hid_t id);
    Hid(Hid&& other) noexcept : id_(other.release()) {}
    Hid& operator=(Hid&& other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    Hid(const Hid&) = delete;
    Hid& operator=(const Hid&) = delete;
    ~Hid();

    /// Takes the result of a call that may fail: empty if it did.
    static Hid if_valid(hid_t id) { return id < 0 ? Hid() : Hid(id); }

    operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it stands for the id in C calls
    [[nodiscard]] bool is_open() const { return id_ >= 0; }
    hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

private:
    hid_t id_ = H5I_INVALID_HID;
};

/// A failure inside HDF5. It carries the error stack, which any call made while unwinding would clear.
class LibraryError : public Error {
public:
    LibraryError();
    /// Makes the carried stack the current one again.
    void restore() const;

private:
    explicit LibraryError(hid_t stack);
    std::shared_ptr<Hid> stack_;
};

/// The one place where an HDF5 call's result is checked.
template <class Result>
Result check(Result result) {
    if constexpr (std::is_pointer_v<Result>) {
        if (result == nullptr) throw LibraryError();
    } else {
        if (result < 0) throw LibraryError();
    }
    return result;
}

/// Keeps HDF5 from printing its error stack, around calls whose failure is an answer.
class SilencedErrors {
public:
    SilencedErrors();
    SilencedErrors(const SilencedErrors&) = delete;
    SilencedErrors& operator=(const SilencedErrors&) = delete;
    ~SilencedErrors();

private:
    unsigned is_v2_ = 1;
    H5E_auto2_t print_ = nullptr;
    void* data_ = nullptr;
};

/// The text of a call such as H5Iget_name, which `get(buffer, size)` makes twice: first for the length.
template <class Get>
std::string query_text(const Get& get) {
    std::string text(static_cast<std::size_t>(check(get(nullptr, 0))), '\0');
    if (!text.empty()) check(get(text.data(), text.size() + 1));
    return text;
}

/// Answers such a call: copies what fits into the buffer, if there is one, and returns the whole length.
std::size_t give_text(const std::string& text, char* buffer, std::size_t size);

/// Text that HDF5 allocated for us.
std::string take_text(char* text);

}  // namespace h5zarr
