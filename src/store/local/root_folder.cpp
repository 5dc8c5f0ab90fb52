#include "store/local/root_folder.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"

namespace h5zarr::local {
namespace {

std::string absolute_root(const std::string& path) {
    if (path.empty() || path.find('\0') != std::string::npos) {
        fail(Fault::not_found, "a store's path is empty or holds a NUL");
    }
    std::filesystem::path root;
    for (const auto& name : std::filesystem::absolute(path)) {
        if (!name.empty() && name != ".") root /= name;
    }
    if (!root.has_filename()) fail(Fault::unsupported, "the file system's root cannot be a store");
    return root;
}

}  // namespace

RootFolder::RootFolder(const std::string& path) : path_(absolute_root(path)) { try_open(); }

RootFolder::~RootFolder() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

bool RootFolder::try_open() {
    Descriptor opened(::open(path_.c_str(), hold_flags));
    if (!opened) return false;
    if (int held = -1; descriptor_.compare_exchange_strong(held, opened.get())) {
        opened.release();
    } else if (is_forgotten_ && ::dup3(opened.get(), held, O_CLOEXEC) < 0) {
        return false;
    }
    is_forgotten_ = false;
    return true;
}

std::optional<KeyPath> RootFolder::find() {
    if ((descriptor_ >= 0 && !is_forgotten_) || try_open()) return KeyPath{descriptor_, "", 0};
    if (!was_absent()) fail_system("open", "");
    return std::nullopt;
}

KeyPath RootFolder::find_or_make(bool sync) {
    if (std::optional<KeyPath> found = find()) return std::move(*found);
    if ((::mkdir(path_.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) || !try_open()) fail_system("create", "");
    if (sync && !sync_folder(descriptor_, "..")) fail_system("sync", "");
    return {descriptor_, "", 0};
}

}  // namespace h5zarr::local
