#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace h5zarr {

/// What went wrong, as far as a caller may act on it.
/// `partial`: a change may have been made, in whole or in part, though it failed.
enum class Fault : std::uint8_t { other, not_found, exists, denied, unsupported, damaged, cannot_list, partial };

/// The one exception of h5zarr. Its text names the key and the cause; the C boundary adds the store.
class Error : public std::runtime_error {
public:
    Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
    [[nodiscard]] Fault fault() const { return fault_; }

private:
    Fault fault_;
};

/// Joins text and numbers into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
    std::string text;
    const auto append = [&text]<class Part>(const Part& part) {
        if constexpr (std::is_arithmetic_v<Part> && !std::is_same_v<Part, char>) {
            text += std::to_string(part);
        } else {
            text += part;
        }
    };
    (append(parts), ...);
    return text;
}

template <class... Parts>
[[noreturn]] void fail(Fault fault, const Parts&... parts) {
    throw Error(fault, concat(parts...));
}

/// Runs work whose failure must not fail the call, because it is tried again later or leaves only unused keys.
template <class Work>
bool attempt(const Work& work) noexcept {
    try {
        work();
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

}  // namespace h5zarr
