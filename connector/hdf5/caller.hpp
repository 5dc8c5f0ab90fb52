#pragma once

#include <string_view>

namespace h5zarr {

/// The call into HDF5 that led to the running callback, read off the stack. HDF5 tells a connector neither why it
/// opens a file nor for whom, and both decide what a URL may do. It takes a fraction of a millisecond.
class Caller {
public:
    Caller();

    /// Whether it is one of the H5F functions, which take a file's name, and is not the connector's own. If not, the
    /// name came out of a file: a link or a reference. False too where the stack cannot be read.
    [[nodiscard]] bool gave_the_name() const;
    /// Whether it opens a file, by its name or by a reference.
    [[nodiscard]] bool opens_a_file() const { return function_.starts_with("H5Fopen") || function_.starts_with("H5R"); }
    /// Whether the library that made the call is the one that defines `symbol`.
    [[nodiscard]] bool is_library_of(const char* symbol) const;

private:
    std::string_view function_;
    const char* library_path_ = nullptr;
    const void* library_base_ = nullptr;
};

}  // namespace h5zarr
