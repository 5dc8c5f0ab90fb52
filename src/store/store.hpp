#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/options.hpp"
#include "base/rope.hpp"

namespace h5zarr {

/// Names one state of a key (an ETag, or a file's identity). Two equal versions mean the same value. An empty one means
/// that the store cannot tell, and must not be compared.
using Version = std::string;

inline constexpr std::uint64_t no_size_limit = std::numeric_limits<std::uint64_t>::max();

/// Part of a value. A range that passes the value's end is cut there.
struct Range {
    std::uint64_t offset = 0;
    std::uint64_t length = no_size_limit;
    bool from_end = false;  ///< the last `length` bytes
};

struct Get {
    std::string key;
    Range range{};
    std::uint64_t size_limit = no_size_limit;  ///< a longer answer is an error, raised before it is held in memory
};

struct Value {
    Buffer bytes;
    Version version;
    std::uint64_t total_size = 0;  ///< of the whole value, whatever the range
    // What a server says of the value, for a comparison with what another program has recorded.
    std::string etag{};
    std::optional<std::int64_t> modified_at{};  ///< in seconds since 1970
    bool came_whole = false;                    ///< the server sent the whole value, as one that ignores ranges does
};

/// Bytes of a value, and where they go in memory.
struct Scatter {
    std::uint64_t offset = 0;
    ByteSpan into;
};

/// One state of a key, held open: every read sees the same value, whatever replaces it meanwhile.
class Snapshot {
public:
    virtual ~Snapshot() = default;
    [[nodiscard]] virtual std::uint64_t size() const = 0;
    [[nodiscard]] virtual Version version() const = 0;
    /// Fills every part, or throws. Parts ascend; any thread may call.
    virtual void read(std::span<const Scatter> parts) const = 0;
    /// Whether it may be kept for later reads: it holds next to no memory, and nothing that the program may run out of.
    [[nodiscard]] virtual bool may_stay_open() const { return false; }
};

struct Entry {
    std::string name;  ///< relative to the listed folder
    bool is_folder = false;
    std::uint64_t size = 0;     ///< of a key, in a deep listing
    Version version{};          ///< of a key, in a deep listing, and in any other that gets it at no cost
    bool is_link = false;       ///< in `list_for_erase`: a symbolic link, which may stand for a key or a folder
    bool is_protected = false;  ///< in `list_for_erase`: it or its folder is write-protected
    /// Of a key in a deep listing, where versions rest on a clock: when it last changed, in nanoseconds since 1970.
    std::int64_t changed_at = 0;
};

/// Tells other writers that this process is changing an array, until the lease is destroyed or the process ends.
class Lease {
public:
    virtual ~Lease() = default;
    /// Throws where other writers may have presumed this process dead and removed its lease, as after a long pause.
    virtual void check() = 0;
    /// Gives the lease back, but keeps what makes `resume` cheaper than a new lease. If false, destroy it instead.
    virtual bool pause() { return false; }
    /// Holds a paused lease again. If false, take a new one.
    virtual bool resume() { return false; }
};

/// The lease of a store that has no other writer to tell.
class SoleWriterLease final : public Lease {
public:
    void check() override {}
};

/// The name of the lease that a move holds in its source and its target, on a store that moves by copying.
inline constexpr const char* moving_lease = "_h5zarr_moving";

/// Who else has a lease of some name.
struct LeaseHolders {
    bool live = false;       ///< another writer holds one now
    bool abandoned = false;  ///< a killed writer left one, which is now removed
};

/// Keys and their values. A key is a relative path with '/' between names; a folder is written the same way, with
/// no trailing slash, and "" is the root. Any thread may call any method, but no callback may call one that waits.
/// "Not found" is an empty optional; every other failure throws an Error that names the key.
///
/// Every method here and in Store is pure, so that a wrapper which forgets one does not compile.
class ReadableStore {
public:
    using GetDone = std::function<void(std::optional<Value>, std::exception_ptr)>;

    virtual ~ReadableStore() = default;

    /// The store's path or URL, without secrets.
    [[nodiscard]] virtual std::string name() const = 0;
    /// Whether each call waits on a network, so that many should be in flight.
    [[nodiscard]] virtual bool is_remote() const = 0;

    virtual std::optional<Value> get(const Get& request) = 0;
    /// Calls `done` once, on any thread. A store that is not remote does so before it returns.
    virtual void get_async(Get request, GetDone done) = 0;
    /// Null where the key is absent. On a remote store this fetches the whole value.
    virtual std::unique_ptr<Snapshot> snapshot(const std::string& key) = 0;
    /// A key's version alone; nothing where it is absent. On a local store this is one system call.
    virtual std::optional<Version> version(const std::string& key) = 0;

    /// What is directly in a folder; nothing if it is absent. Throws Fault::cannot_list on a host with no listing.
    virtual std::vector<Entry> list(const std::string& folder) = 0;
    /// Every key below a folder, with its size and version.
    virtual std::vector<Entry> list_deep(const std::string& folder) = 0;
};

/// A store that can also be changed. Each put gives the version of the value that it stored.
class Store : public ReadableStore, public std::enable_shared_from_this<Store> {
public:
    using PutDone = std::function<void(Version, std::exception_ptr)>;
    /// Given the current value, returns the new one, which may point into it, or nothing to leave it. It may be called
    /// more than once.
    using Merge = std::function<std::optional<Rope>(const std::optional<Buffer>&)>;

    /// Called once, before the first change to a store that is opened or created to write. Throws where the store is
    /// write-protected, or takes one writer at a time and has another.
    virtual void begin_writing() = 0;
    /// A view of this store in which the keys below `folder` stay in the folder that is there now, wherever it is
    /// moved. A write never makes that folder again. Throws Fault::not_found where it is absent. A remote store cannot
    /// hold a folder, and returns itself.
    virtual std::shared_ptr<Store> hold_folder(const std::string& folder) = 0;
    /// Any number of writers may hold a lease of one name, which is a key in an array's folder. Once this returns,
    /// `lease_holders` tells every other open of the store. A released lease leaves no key.
    virtual std::unique_ptr<Lease> take_lease(const std::string& name) = 0;
    /// Leases that this store object took do not count. A remote store may wait some seconds to tell.
    virtual LeaseHolders lease_holders(const std::string& name) = 0;

    /// Replaces a key atomically, and never in the middle of another writer's `update`.
    virtual Version put(const std::string& key, const Rope& bytes) = 0;
    /// What `bytes` points into must last until `done` is called.
    virtual void put_async(std::string key, Rope bytes, PutDone done) = 0;
    /// Stores a key only if it is absent. Nothing if it was there.
    virtual std::optional<Version> put_new(const std::string& key, const Rope& bytes) = 0;
    /// Reads, merges and replaces a key as one step, under a lock or a conditional put. Nothing if `merge` left it.
    virtual std::optional<Version> update(const std::string& key, const Merge& merge) = 0;

    /// Deletes keys. An absent one is no error.
    virtual void erase(std::span<const std::string> keys) = 0;
    /// Deletes a folder and all in it. Where that is not one step, a node's document goes before its chunks, and
    /// after its members. Throws Fault::partial where some members are gone, and the folder's own document is not.
    virtual void erase_folder(const std::string& folder) = 0;
    /// Moves a folder. A kill may leave both, never neither, and never a document without its chunks. Throws
    /// Fault::not_found where `from` is absent, and Fault::exists where `to` holds any key. Throws Fault::partial
    /// where it leaves documents in both; after any other failure, either `from` or `to` is whole and the other has no
    /// document.
    virtual void rename(const std::string& from, const std::string& to) = 0;
    /// Every key that `erase_folder` would delete. No symbolic link is followed, and sizes and versions may be left
    /// out.
    virtual std::vector<Entry> list_for_erase(const std::string& folder) = 0;

    /// Called at flush and close. With `sync=on`, returns once all that was written would survive a power loss.
    virtual void sync() = 0;
    /// Called once the keys of a new `folder` hold data that is about to leave the key `source`. A power loss then
    /// spares them as it would have spared that key.
    virtual void sync_successor(const std::string& folder, const std::string& source) = 0;
};

inline std::string join_key(const std::string& folder, const std::string& name) {
    return folder.empty() || name.empty() ? folder + name : folder + '/' + name;
}

}  // namespace h5zarr
