// The linker sends the connector's calls of open_store here, so that each store is wrapped in one that numbers its
// calls and fails the chosen ones. places.py controls it through the C functions at the end.
#include <utility>

#include "base/error.hpp"
#include "base/mutex.hpp"
#include "h5zarr.h"
#include "store/store.hpp"

namespace h5zarr {
namespace {

enum class Verdict : std::uint8_t { pass, fail_before, fail_after };

/// Which calls fail, over all stores of the process. Any thread may call.
class Schedule {
public:
    void arm(int first, int count, bool takes_effect) {
        const MutexLock lock(mutex_);
        first_ = first;
        left_ = count;
        takes_effect_ = takes_effect;
        next_ = 0;
        log_.clear();
    }

    void set_counting(bool is_counting) {
        const MutexLock lock(mutex_);
        is_counting_ = is_counting;
    }

    std::string take_log(bool ends_outage) {
        const MutexLock lock(mutex_);
        if (ends_outage && next_ > first_) left_ = 0;
        return std::exchange(log_, {});
    }

    Verdict judge(const std::string& call) {
        const MutexLock lock(mutex_);
        if (!is_counting_) return Verdict::pass;
        const int number = next_++;
        const bool fails = number >= first_ && left_ > 0;
        log_ += concat(fails ? '!' : ' ', call, '\n');
        if (!fails) return Verdict::pass;
        --left_;
        return number == first_ && takes_effect_ ? Verdict::fail_after : Verdict::fail_before;
    }

private:
    Mutex mutex_;
    int first_ GUARDED_BY(mutex_) = 0;
    int left_ GUARDED_BY(mutex_) = 0;
    int next_ GUARDED_BY(mutex_) = 0;
    bool takes_effect_ GUARDED_BY(mutex_) = false;
    bool is_counting_ GUARDED_BY(mutex_) = false;
    std::string log_ GUARDED_BY(mutex_);
};

/// Never destroyed, since stores are flushed at exit.
Schedule& schedule() {
    static auto* const one = new Schedule;
    return *one;
}

Error injected(const std::string& call) { return {Fault::other, concat("cannot ", call, ": injected fault")}; }

std::string describe(const char* method, const std::string& key) { return concat(method, " '", key, "'"); }

template <class Action>
auto attempt(const char* method, const std::string& key, const Action& action) {
    const std::string call = describe(method, key);
    const Verdict verdict = schedule().judge(call);
    if (verdict == Verdict::pass) return action();
    if (verdict == Verdict::fail_after) action();
    throw injected(call);
}

class FailingSnapshot final : public Snapshot {
public:
    FailingSnapshot(std::unique_ptr<Snapshot> inner, std::string key)
        : inner_(std::move(inner)), key_(std::move(key)) {}

    [[nodiscard]] std::uint64_t size() const override { return inner_->size(); }
    [[nodiscard]] Version version() const override { return inner_->version(); }
    [[nodiscard]] bool may_stay_open() const override { return inner_->may_stay_open(); }
    void read(std::span<const Scatter> parts) const override {
        attempt("read", key_, [&] { inner_->read(parts); });
    }

private:
    std::unique_ptr<Snapshot> inner_;
    std::string key_;
};

class FailingLease final : public Lease {
public:
    FailingLease(std::unique_ptr<Lease> inner, std::string name) : inner_(std::move(inner)), name_(std::move(name)) {}

    void check() override {
        attempt("check_lease", name_, [&] { inner_->check(); });
    }
    bool pause() override {
        return schedule().judge(describe("pause_lease", name_)) == Verdict::pass && inner_->pause();
    }
    bool resume() override {
        return schedule().judge(describe("resume_lease", name_)) == Verdict::pass && inner_->resume();
    }

private:
    std::unique_ptr<Lease> inner_;
    std::string name_;
};

class FailingStore final : public Store {
public:
    explicit FailingStore(std::shared_ptr<Store> inner) : inner_(std::move(inner)) {}

    [[nodiscard]] std::string name() const override { return inner_->name(); }
    [[nodiscard]] bool is_remote() const override { return inner_->is_remote(); }

    std::optional<Value> get(const Get& request) override {
        return attempt("get", request.key, [&] { return inner_->get(request); });
    }

    void get_async(Get request, GetDone done) override {
        const std::string call = describe("get", request.key);
        if (schedule().judge(call) == Verdict::pass) {
            inner_->get_async(std::move(request), std::move(done));
        } else {
            done(std::nullopt, std::make_exception_ptr(injected(call)));
        }
    }

    std::unique_ptr<Snapshot> snapshot(const std::string& key) override {
        auto held = attempt("snapshot", key, [&] { return inner_->snapshot(key); });
        return held ? std::make_unique<FailingSnapshot>(std::move(held), key) : nullptr;
    }

    std::optional<Version> version(const std::string& key) override {
        return attempt("version", key, [&] { return inner_->version(key); });
    }

    void begin_writing() override {
        attempt("begin_writing", "", [&] { inner_->begin_writing(); });
    }

    std::shared_ptr<Store> hold_folder(const std::string& folder) override {
        auto held = attempt("hold_folder", folder, [&] { return inner_->hold_folder(folder); });
        return held == inner_ ? shared_from_this() : std::make_shared<FailingStore>(std::move(held));
    }

    std::unique_ptr<Lease> take_lease(const std::string& name) override {
        auto lease = attempt("take_lease", name, [&] { return inner_->take_lease(name); });
        return std::make_unique<FailingLease>(std::move(lease), name);
    }

    LeaseHolders lease_holders(const std::string& name) override {
        return attempt("lease_holders", name, [&] { return inner_->lease_holders(name); });
    }

    Version put(const std::string& key, const Rope& bytes) override {
        return attempt("put", key, [&] { return inner_->put(key, bytes); });
    }

    void put_async(std::string key, Rope bytes, PutDone done) override {
        const std::string call = describe("put", key);
        const Verdict verdict = schedule().judge(call);
        if (verdict != Verdict::pass) {
            done = [report = std::move(done), call](const Version&, const std::exception_ptr&) {
                report({}, std::make_exception_ptr(injected(call)));
            };
        }
        if (verdict == Verdict::fail_before) {
            done({}, nullptr);
        } else {
            inner_->put_async(std::move(key), std::move(bytes), std::move(done));
        }
    }

    std::optional<Version> put_new(const std::string& key, const Rope& bytes) override {
        return attempt("put_new", key, [&] { return inner_->put_new(key, bytes); });
    }

    std::optional<Version> update(const std::string& key, const Merge& merge) override {
        return attempt("update", key, [&] { return inner_->update(key, merge); });
    }

    void erase(std::span<const std::string> keys) override {
        std::string names;
        for (const std::string& key : keys) names += concat(names.empty() ? "" : "', '", key);
        attempt("erase", names, [&] { inner_->erase(keys); });
    }

    void erase_folder(const std::string& folder) override {
        attempt("erase_folder", folder, [&] { inner_->erase_folder(folder); });
    }

    void rename(const std::string& from, const std::string& to) override {
        attempt("rename", concat(from, "' to '", to), [&] { inner_->rename(from, to); });
    }

    std::vector<Entry> list(const std::string& folder) override {
        return attempt("list", folder, [&] { return inner_->list(folder); });
    }

    std::vector<Entry> list_deep(const std::string& folder) override {
        return attempt("list_deep", folder, [&] { return inner_->list_deep(folder); });
    }

    std::vector<Entry> list_for_erase(const std::string& folder) override {
        return attempt("list_for_erase", folder, [&] { return inner_->list_for_erase(folder); });
    }

    void sync() override {
        attempt("sync", "", [&] { inner_->sync(); });
    }

    void sync_successor(const std::string& folder, const std::string& source) override {
        attempt("sync_successor", folder, [&] { inner_->sync_successor(folder, source); });
    }

private:
    std::shared_ptr<Store> inner_;
};

}  // namespace

std::shared_ptr<Store> open_real_store(const std::string& name,
                                       const Options& options) asm("__real_" OPEN_STORE_SYMBOL);
std::shared_ptr<Store> open_failing_store(const std::string& name,
                                          const Options& options) asm("__wrap_" OPEN_STORE_SYMBOL);

std::shared_ptr<Store> open_failing_store(const std::string& name, const Options& options) {
    return std::make_shared<FailingStore>(open_real_store(name, options));
}

}  // namespace h5zarr

extern "C" {

/// Numbers the calls from 0 again. `count` calls fail from number `first` on; only the first may take effect.
H5ZARR_API void h5zarr_faults_arm(int first, int count, int takes_effect) {
    h5zarr::schedule().arm(first, count, takes_effect != 0);
}

/// While this is off, calls are neither numbered nor failed.
H5ZARR_API void h5zarr_faults_set_counting(int is_counting) { h5zarr::schedule().set_counting(is_counting != 0); }

/// A line for each call since the last time, which begins with '!' if it was failed. Valid until the next time.
/// With `ends_outage`, if calls have begun to fail, no more do.
H5ZARR_API const char* h5zarr_faults_take_log(int ends_outage) {
    static std::string log;
    log = h5zarr::schedule().take_log(ends_outage != 0);
    return log.c_str();
}
}
