#include "store/local/posix.hpp"

#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include <algorithm>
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

std::string unique_name() {
    std::uint64_t number = 0;  // from the kernel, since a seeded generator would repeat itself in a forked child
    while (::getrandom(&number, sizeof number, 0) < 0) {
        if (errno != EINTR) fail_system("name a temporary file in", "");
    }
    return std::to_string(number);
}

Descriptor::~Descriptor() {
    const int cause = errno;
    if (number_ >= 0) ::close(number_);
    errno = cause;
}

// A new descriptor gets the lowest free number, so the number tells how many are in use. The spare ones leave the
// program three quarters of its limit, and half of the numbers that select() takes.
bool Descriptor::is_spare() const {
    rlimit limit{};
    return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           static_cast<rlim_t>(number_) < std::min<rlim_t>(limit.rlim_cur / 4, FD_SETSIZE / 2);
}

void fail_system(std::string_view action, std::string_view key, int code) {
    const std::string subject = key.empty() ? "the store's folder" : concat("'", key, "'");
    fail(fault_of_errno(code), "cannot ", action, " ", subject, ": ", std::generic_category().message(code));
}

std::span<iovec> pieces_after(std::span<iovec> pieces, std::size_t count) {
    while (!pieces.empty() && count >= pieces.front().iov_len) {
        count -= pieces.front().iov_len;
        pieces = pieces.subspan(1);
    }
    if (count > 0) pieces[0] = {static_cast<std::byte*>(pieces[0].iov_base) + count, pieces[0].iov_len - count};
    return pieces;
}

bool is_write_protected(int base, const char* path) {
    return ::faccessat(base, path, W_OK, AT_EACCESS) != 0 && fault_of_errno(errno) == Fault::denied;
}

bool link_open_file(int file, int base, const char* path) {
    // Before Linux 6.10 only root may link a descriptor itself, and others take the longer way through /proc.
    if (::linkat(file, "", base, path, AT_EMPTY_PATH) == 0) return true;
    return errno != EEXIST &&
           ::linkat(AT_FDCWD, concat("/proc/self/fd/", file).c_str(), base, path, AT_SYMLINK_FOLLOW) == 0;
}

bool sync_folder(int base, const char* path) {
    const Descriptor folder(::openat(base, path, folder_flags));
    return folder && ::fsync(folder.get()) == 0;
}

}  // namespace h5zarr::local
