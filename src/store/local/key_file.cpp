#include "store/local/key_file.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "store/keys.hpp"
#include "store/local/key_path.hpp"

namespace h5zarr::local {
namespace {

/// Fills `pieces` from consecutive bytes of a file.
void read_pieces(int file, std::span<iovec> pieces, std::uint64_t offset, const std::string& key) {
    while (!pieces.empty()) {
        const ssize_t count =
            ::preadv(file, pieces.data(), static_cast<int>(pieces.size()), static_cast<off_t>(offset));
        if (count < 0 && errno == EINTR) continue;
        if (count < 0 && errno == ESTALE) {
            throw StaleFile(Fault::other, concat("'", key, "' was replaced while it was read: Stale file handle"));
        }
        if (count < 0) fail_system("read", key);
        if (count == 0) fail(Fault::damaged, "'", key, "' was cut short while it was read");
        offset += static_cast<std::size_t>(count);
        pieces = pieces_after(pieces, static_cast<std::size_t>(count));
    }
}

}  // namespace

Version file_version(std::uint64_t inode, std::uint64_t size, std::int64_t seconds, std::int64_t nanoseconds) {
    return concat(inode, '-', size, '-', seconds, '.', nanoseconds);
}

std::unique_ptr<KeyFile> KeyFile::open(int folder, const char* path, int access, const std::string& key) {
    const int flags = access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    for (int retry = 0;; ++retry) {
        Descriptor file(::openat(folder, path, flags | O_NOFOLLOW));
        if (!file && errno == ELOOP) {
            file = Descriptor(::openat(folder, path, flags));
            if (!file && was_absent()) fail_broken_link(key);
        }
        if (!file && was_absent()) return nullptr;
        if (struct stat status{}; file && ::fstat(file.get(), &status) == 0) {
            if (!S_ISREG(status.st_mode)) fail(Fault::damaged, "'", key, "' is not a regular file");
            return std::make_unique<KeyFile>(std::move(file), key, status);
        }
        if (errno != ESTALE || retry == stale_retries) fail_system(access == O_RDONLY ? "read" : "write", key);
    }
}

bool KeyFile::may_stay_open() const { return file_.is_spare(); }

Buffer KeyFile::read_all() const {
    Buffer value(size());
    ByteSpan data = value.span();
    if (status_.st_blocks * S_BLKSIZE < status_.st_size) {
        const off_t hole = ::lseek(file_.get(), 0, SEEK_HOLE);
        if (hole >= 0 && hole < status_.st_size && ::lseek(file_.get(), hole, SEEK_DATA) < 0 && errno == ENXIO) {
            data = data.first(static_cast<std::size_t>(hole));
            std::ranges::fill(value.span().subspan(data.size()), std::byte{});
        }
    }
    const Scatter part{0, data};
    read({&part, 1});
    return value;
}

void KeyFile::read(std::span<const Scatter> parts) const {
    // Reading a gap of up to a page into a sink is cheaper than another system call.
    std::array<std::byte, 4096> sink;
    std::array<iovec, IOV_MAX> pieces;
    std::size_t count = 0;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    for (const Scatter& part : parts) {
        check_within(key_, part, size());
        if (part.into.empty()) continue;
        if (count == 0 || part.offset < end || part.offset - end > sink.size() || count + 2 > pieces.size()) {
            read_pieces(file_.get(), {pieces.data(), count}, start, key_);
            count = 0;
            start = end = part.offset;
        }
        if (part.offset > end) pieces[count++] = {sink.data(), part.offset - end};
        pieces[count++] = {part.into.data(), part.into.size()};
        end = part.offset + part.into.size();
    }
    read_pieces(file_.get(), {pieces.data(), count}, start, key_);
}

}  // namespace h5zarr::local
