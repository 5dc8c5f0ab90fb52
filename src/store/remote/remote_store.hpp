#pragma once

#include <memory>
#include <string>

#include "store/remote/reader.hpp"
#include "store/remote/service.hpp"
#include "store/store.hpp"

namespace h5zarr::remote {

/// What stores on web servers and in buckets share: gets, puts, updates, and the order in which a folder's keys are
/// deleted.
class RemoteStore : public Store {
public:
    RemoteStore(std::string name, std::shared_ptr<Service> service);

    [[nodiscard]] std::string name() const final { return name_; }
    [[nodiscard]] bool is_remote() const final { return true; }
    std::optional<Value> get(const Get& request) final;
    void get_async(Get request, GetDone done) final;
    std::unique_ptr<Snapshot> snapshot(const std::string& key) final;
    std::optional<Version> version(const std::string& key) final;
    std::shared_ptr<Store> hold_folder(const std::string& /*folder*/) final { return shared_from_this(); }
    Version put(const std::string& key, const Rope& bytes) final;
    void put_async(std::string key, Rope bytes, PutDone done) final;
    std::optional<Version> put_new(const std::string& key, const Rope& bytes) final;
    std::optional<Version> update(const std::string& key, const Merge& merge) final;
    void erase(std::span<const std::string> keys) final;
    std::vector<Entry> list_for_erase(const std::string& folder) final { return list_deep(folder); }
    /// A server has stored a value durably by the time that it answers.
    void sync() final {}
    void sync_successor(const std::string& /*folder*/, const std::string& /*source*/) final {}

protected:
    /// Called before each change. Throws to refuse it.
    virtual void before_change() {}
    /// Deletes valid keys. By default, with one request for each.
    virtual void delete_keys(std::span<const std::string> keys);
    /// Whether `replace` notices another writer's change. If not, something else must keep other writers out.
    [[nodiscard]] virtual bool has_conditional_puts() const { return false; }
    /// Makes a put, if its key is as `current` says. Nothing where it no longer is.
    virtual std::optional<Version> replace(const Request& put, const std::optional<Response>& current);

    /// The answer for a key as it is now, past any cache; nothing where it is absent.
    std::optional<Response> read_uncached(const char* method, const std::string& key);
    /// Whether a put's key holds its bytes.
    bool holds_body_of(const Request& put);
    [[nodiscard]] Reader& reader() const { return *reader_; }
    bool exists(const std::string& key);
    /// Deletes the listed keys of a folder: each node's members, then its document, then its chunks. Throws
    /// Fault::partial as `erase_folder` does.
    void erase_in_order(const std::string& folder, const std::vector<Entry>& keys);

private:
    /// Whether a delete that failed left a folder's own document, and took some of its members'.
    bool lost_members(const std::string& folder, const std::vector<Entry>& keys_before);

    std::string name_;
    std::shared_ptr<Service> service_;
    std::shared_ptr<Reader> reader_;
};

/// Throws Fault::cannot_list, saying how to mend it.
[[noreturn]] void fail_unlistable(const std::string& folder, const std::string& cause);

}  // namespace h5zarr::remote
