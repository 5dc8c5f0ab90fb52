#pragma once

#include "tree/file.hpp"

namespace h5zarr {

/// An external link's file is not there. To a test for a name, that is an answer.
class DanglingLink : public Error {
public:
    explicit DanglingLink(const std::string& message) : Error(Fault::other, message) {}
};

/// Opens the store or ordinary file that an external link in `from` names, looking where native HDF5 looks.
/// `group` and `object` are the paths at the link's two ends, for the access list's callback.
Hid open_linked_file(const File& from, const std::string& target, const std::string& group, const std::string& object,
                     hid_t lapl);

}  // namespace h5zarr
