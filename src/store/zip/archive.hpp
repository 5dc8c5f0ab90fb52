#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "store/store.hpp"

struct zip;

namespace h5zarr {

/// A zip file, read through libzip by any number of threads, and by forked children.
class Archive {
public:
    struct Member {
        std::uint64_t index = 0;
        std::uint64_t size = 0;
        bool is_compressed = false;
    };
    using Members = std::map<std::string, Member>;

    explicit Archive(std::unique_ptr<Snapshot> file) : file_(std::move(file)) {}
    Archive(const Archive&) = delete;
    Archive& operator=(const Archive&) = delete;
    ~Archive();

    /// The files, by key. Of several with one name the last counts, since that is how a zip is changed.
    Members members();
    /// Fills parts of a member, which must ascend. Reading all of it checks its CRC.
    void read(const Member& member, const std::string& key, std::span<const Scatter> parts);

private:
    class BorrowedZip;

    std::unique_ptr<Snapshot> file_;
    /// libzip's handles serve one thread at a time. Idle ones are kept here with no lock, which a fork could leave
    /// taken.
    std::array<std::atomic<zip*>, 64> idle_{};
};

}  // namespace h5zarr
