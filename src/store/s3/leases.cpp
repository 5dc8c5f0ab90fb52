#include "store/s3/leases.hpp"

#include <unistd.h>

#include <atomic>
#include <thread>

#include "store/keys.hpp"
#include "store/remote/heartbeat.hpp"
#include "store/remote/transfer.hpp"
#include "store/s3/objects.hpp"

namespace h5zarr::remote {
namespace {

constexpr std::chrono::seconds beat_interval{2};
constexpr std::chrono::seconds silence_of_the_dead{10};
/// A holder that was silent for longer may have been taken for dead. The margin covers times in whole seconds.
constexpr std::chrono::seconds longest_safe_gap{8};
constexpr std::uint64_t lease_size_limit = 4096;

/// Nothing where the key is absent.
std::optional<Response> read_lease_key(S3Service& s3, const std::string& key) {
    const Request request{.target = Get{.key = key, .size_limit = lease_size_limit},
                          .headers = {"Cache-Control: no-cache"}};
    Response response = s3.exchange(request);
    if (s3.is_absent(response)) return std::nullopt;
    s3.require(request, response);
    return response;
}

std::string text_in(const std::optional<Response>& response) {
    return response ? std::string(text_of(response->body.view())) : "";
}

bool is_long_silent(const Response& response) { return response.age() >= silence_of_the_dead; }

}  // namespace

class Leases::Holder {
public:
    Holder(std::shared_ptr<S3Service> s3, std::string id) : s3_(std::move(s3)), id_(std::move(id)) {
        heartbeat_.emplace(beat_interval, [this] { beat(); });
    }
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() {
        heartbeat_.reset();
        if (beats_ > 0) s3_->try_upkeep(std::move(removal_));
    }

    [[nodiscard]] S3Service& s3() const { return *s3_; }
    [[nodiscard]] const std::string& id() const { return id_; }

    /// How many gaps the heartbeat has had. One that lasts is ended first.
    unsigned gaps() {
        if (uptime() - last_beat_.load() > longest_safe_gap) beat();
        return gaps_;
    }

private:
    void beat() {
        const std::scoped_lock lock(beating_);
        const std::string count = std::to_string(++beats_);
        const std::chrono::milliseconds sent = uptime();
        s3_->demand({.method = "PUT", .target = Get{writer_prefix + id_}, .body = bytes_of(count), .is_upkeep = true});
        if (uptime() - last_beat_.load() > longest_safe_gap) ++gaps_;
        last_beat_ = sent;
    }

    std::shared_ptr<S3Service> s3_;
    std::string id_;
    Request removal_{.method = "DELETE", .target = Get{writer_prefix + id_}};
    std::mutex beating_;
    unsigned beats_ = 0;  ///< under `beating_`
    std::atomic<std::chrono::milliseconds> last_beat_ = uptime();
    std::atomic<unsigned> gaps_ = 0;
    std::optional<Heartbeat> heartbeat_;
};

class Leases::HeldLease final : public Lease {
public:
    HeldLease(std::shared_ptr<Holder> holder, std::string key)
        : holder_(std::move(holder)), key_(std::move(key)), gaps_(holder_->gaps()) {}
    HeldLease(const HeldLease&) = delete;
    HeldLease& operator=(const HeldLease&) = delete;
    ~HeldLease() override { holder_->s3().try_upkeep(std::move(removal_)); }

    /// The key holds the store's root, since another writer may have opened a group of the store, or a folder above.
    void store() {
        holder_->s3().demand({.method = "PUT", .target = Get{key_}, .body = bytes_of(holder_->s3().object_name(""))});
    }

    void check() override {
        const unsigned gaps = holder_->gaps();
        if (gaps == gaps_) return;
        if (!read_lease_key(holder_->s3(), key_)) {
            fail(Fault::other, "the lease '", parent_of(key_), "' was lost: this process was silent for over ",
                 longest_safe_gap.count(), " s, and another writer took it for dead");
        }
        gaps_ = gaps;
    }

private:
    std::shared_ptr<Holder> holder_;
    std::string key_;
    Request removal_{.method = "DELETE", .target = Get{key_}};
    std::atomic<unsigned> gaps_;  ///< the holder's, when the lease was last known to stand
};

/// Another writer's lease.
struct Leases::Suspect {
    std::string key;
    std::string holder;
    std::string root{};      ///< what the key holds
    std::string beat_key{};  ///< from the bucket's root
    std::string beat{};      ///< what that held at the first look
    std::optional<std::chrono::milliseconds> watched_since{};
};

const std::string& Leases::own_id() {
    if (process_ != ::getpid()) {
        own_id_ = random_token();
        holder_.reset();
        process_ = ::getpid();
    }
    return own_id_;
}

std::unique_ptr<Lease> Leases::take(const std::string& name) {
    std::shared_ptr<Holder> holder;
    std::unique_lock gate(fork_gate());
    const std::string id = concat(own_id(), '-', ++count_);
    const unsigned number = count_;
    holder = holder_.lock();
    if (!holder) holder_ = holder = std::make_shared<Holder>(s3_, id);
    gate.unlock();
    auto lease = std::make_unique<HeldLease>(holder, concat(name, '/', writer_prefix, holder->id(), '.', number));
    lease->store();
    return lease;
}

std::vector<Leases::Suspect> Leases::find_suspects(const std::string& name) {
    std::vector<Entry> objects;
    try {
        objects = list_objects(*s3_, name, true);
    } catch (const Error& error) {
        if (error.fault() != Fault::cannot_list) throw;
        fail(Fault::denied, "cannot look for other writers in '", name, "': the bucket denies s3:ListBucket. If no ",
             "other process writes to this store, set the option writers=one");
    }
    const std::scoped_lock gate(fork_gate());
    std::vector<Suspect> suspects;
    for (const Entry& object : objects) {
        if (!object.name.starts_with(writer_prefix) || object.name.find('/') != std::string::npos) continue;
        const std::string rest = object.name.substr(std::string_view(writer_prefix).size());
        if (!rest.starts_with(own_id()))
            suspects.push_back({join_key(name, object.name), rest.substr(0, rest.find('.'))});
    }
    return suspects;
}

Leases::Verdict Leases::judge(Suspect& suspect) {
    const std::chrono::milliseconds start = uptime();
    const std::optional<Response> lease = read_lease_key(*s3_, suspect.key);
    if (!lease) return Verdict::gone;
    if (!suspect.watched_since) {
        suspect.root = text_in(lease);
        const bool is_above = s3_->object_name(suspect.key).starts_with(suspect.root) &&
                              (suspect.root.empty() || suspect.root.ends_with('/'));
        suspect.beat_key = concat('/', is_above ? suspect.root : s3_->object_name(""), writer_prefix, suspect.holder);
    }
    const std::optional<Response> beat = read_lease_key(*s3_, suspect.beat_key);
    const std::scoped_lock gate(fork_gate());
    if (suspect.watched_since) {
        if (beat && text_in(beat) != suspect.beat) {
            seen_[suspect.holder] = start;
            return Verdict::live;
        }
        if (start - *suspect.watched_since >= silence_of_the_dead) return Verdict::dead;
    } else {
        suspect.beat = text_in(beat);
        suspect.watched_since = uptime();
        // A holder may have a lease in each of many arrays. It is watched once for them all.
        if (const auto seen = seen_.find(suspect.holder); seen != seen_.end()) {
            if (!seen->second && !beat) return Verdict::dead;
            if (seen->second && start - *seen->second < beat_interval) return Verdict::live;
        }
    }
    return is_long_silent(*lease) && (!beat || is_long_silent(*beat)) ? Verdict::dead : Verdict::open;
}

Leases::Verdict Leases::remove_dead(const Suspect& suspect) {
    s3_->demand({.method = "DELETE", .target = Get{suspect.key}});
    const std::optional<Response> beat = read_lease_key(*s3_, suspect.beat_key);
    if (beat && text_in(beat) != suspect.beat) {
        s3_->demand({.method = "PUT", .target = Get{suspect.key}, .body = bytes_of(suspect.root)});
        return Verdict::live;
    }
    if (beat) s3_->try_upkeep({.method = "DELETE", .target = Get{suspect.beat_key}});
    const std::scoped_lock gate(fork_gate());
    seen_[suspect.holder].reset();
    return Verdict::dead;
}

void Leases::sweep(const std::string& key) {
    const Response head = s3_->exchange({.method = "HEAD", .target = Get{key}, .is_upkeep = true});
    if (head.succeeded() && is_long_silent(head)) s3_->try_upkeep({.method = "DELETE", .target = Get{key}});
}

LeaseHolders Leases::holders(const std::string& name) {
    constexpr std::chrono::milliseconds longest_pause{400};
    LeaseHolders found;
    std::vector<Suspect> suspects = find_suspects(name);
    for (std::chrono::milliseconds pause{10};; pause = std::min(2 * pause, longest_pause)) {
        std::vector<Suspect> undecided;
        for (Suspect& suspect : suspects) {
            Verdict verdict = judge(suspect);
            if (verdict == Verdict::dead) verdict = remove_dead(suspect);
            if (verdict == Verdict::open) undecided.push_back(std::move(suspect));
            found.live = found.live || verdict == Verdict::live;
            found.abandoned = found.abandoned || verdict == Verdict::dead;
        }
        if (undecided.empty()) return found;
        suspects = std::move(undecided);
        std::this_thread::sleep_for(pause);
    }
}

}  // namespace h5zarr::remote
