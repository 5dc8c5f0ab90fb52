#pragma once

#include <filesystem>

#include "tree/file.hpp"

namespace h5zarr {

/// An external link's file is not there. To a test for a name, that is an answer.
class DanglingLink : public Error {
public:
    explicit DanglingLink(const std::string& message) : Error(Fault::other, message) {}
};

/// The paths that HDF5 tries, in order, for the file of an external link or a virtual source. `origin` is the folder of
/// the file that names it, and `variable` and `prefix` are the environment's and the access list's search paths.
std::vector<std::string> search_names(const std::string& target, const std::filesystem::path& origin,
                                      const char* variable, const std::string& prefix);

/// Opens the store or ordinary file that an external link in `from` names, looking where native HDF5 looks.
/// `group` and `object` are the paths at the link's two ends, for the access list's callback.
Hid open_linked_file(const File& from, const std::string& target, const std::string& group, const std::string& object,
                     hid_t lapl);

}  // namespace h5zarr
