#include "store/local/posix.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <random>
#include <system_error>

#include "base/error.hpp"

namespace h5zarr::local {
namespace {

Fault fault_of_errno(int code) {
    switch (code) {
        case ENOENT:
            return Fault::not_found;
        case EEXIST:
        case ENOTEMPTY:
            return Fault::exists;
        case EACCES:
        case EPERM:
        case EROFS:
            return Fault::denied;
        default:
            return Fault::other;
    }
}

}  // namespace

std::string unique_temporary_name() {
    std::random_device entropy;  // a seeded generator would repeat itself in a forked child
    return concat(temporary_prefix, entropy(), '-', entropy());
}

Descriptor::~Descriptor() {
    const int cause = errno;
    if (number_ >= 0) ::close(number_);
    errno = cause;
}

void fail_system(std::string_view action, std::string_view key, int code) {
    const std::string subject = key.empty() ? "the store's folder" : concat("'", key, "'");
    fail(fault_of_errno(code), "cannot ", action, " ", subject, ": ", std::generic_category().message(code));
}

void sync_folder(const std::string& path) {
    const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder || ::fsync(folder.get()) != 0) fail_system("sync", path);
}

}  // namespace h5zarr::local
