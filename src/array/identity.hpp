#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "array/layout.hpp"
#include "array/origin.hpp"

namespace h5zarr {

/// Ties an open array to the stored one. Another process may delete, move, shrink or replace that at any time; its
/// keys would then read as fill values or as another array's, and a write would be lost or spoil the other array.
/// Any thread may call.
class ArrayIdentity {
public:
    /// Orders an event, such as the sealing of a batch, against the checks.
    using Moment = std::uint64_t;

    /// `saved_shape` is the shape that this process last loaded or stored. It changes only while no other thread calls.
    ArrayIdentity(const Layout& layout, const ArrayOrigin& origin, const Shape& saved_shape)
        : layout_(layout), origin_(origin), saved_shape_(saved_shape), version_(origin.version), shape_(saved_shape) {}

    /// The shape in a document. Throws unless that is this array's, and is no shorter than the saved shape.
    [[nodiscard]] Shape require(const Document& document) const;
    /// The same for the stored document. Locally this is one system call, unless the document has changed.
    Shape check();
    /// The stored shape at the last check.
    [[nodiscard]] Shape last_shape();

    [[nodiscard]] Moment now() const { return checks_begun_; }
    /// The store to write the array's keys through, checked after `since`. Threads that ask together share one check.
    std::shared_ptr<Store> hold(Moment since);

private:
    void check_in(Store& store);
    [[noreturn]] void fail_as(const char* change) const;

    const Layout& layout_;
    const ArrayOrigin& origin_;
    const Shape& saved_shape_;
    std::atomic<Moment> checks_begun_ = 0;
    std::mutex mutex_;  ///< guards what follows
    Version version_;
    Shape shape_;
    Moment held_at_ = 0;
    std::weak_ptr<Store> held_;  ///< open only while keys are being stored, since a process has few descriptors
};

}  // namespace h5zarr
