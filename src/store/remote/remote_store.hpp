#pragma once

#include <memory>
#include <string>

#include "store/remote/service.hpp"
#include "store/store.hpp"

namespace h5zarr::remote {

/// What HTTP and S3 stores share: gets, puts, conditional updates, and the order in which a folder goes.
class RemoteStore : public Store {
public:
    RemoteStore(std::string name, std::shared_ptr<Service> service)
        : name_(std::move(name)), service_(std::move(service)) {}

    [[nodiscard]] std::string name() const final { return name_; }
    [[nodiscard]] bool is_remote() const final { return true; }
    std::optional<Value> get(const Get& request) final;
    void get_async(Get request, GetDone done) final;
    std::unique_ptr<Snapshot> snapshot(const std::string& key) final;
    void put(const std::string& key, ByteView bytes) final;
    void put_async(std::string key, Buffer bytes, PutDone done) final;
    bool put_new(const std::string& key, ByteView bytes) override;
    void update(const std::string& key, const Merge& merge) final;
    void erase(std::span<const std::string> keys) override;
    void sync() final {}

protected:
    [[nodiscard]] Service& service() const { return *service_; }
    bool exists(const std::string& key);
    /// Sends one request for each key, side by side, and stops soon after `check` throws.
    void for_each_key(std::span<const std::string> keys, const std::function<Request(const std::string&)>& make,
                      const std::function<void(const Request&, const Response&)>& check);
    /// Deletes the listed keys of a folder: each node's members, then its document, then its chunks.
    void erase_in_order(const std::string& folder, const std::vector<Entry>& keys);

private:
    std::optional<Value> get_uncached(const std::string& key);
    /// False where the key is not as `condition`, a header, expects.
    bool put_if(const std::string& key, ByteView bytes, const std::string& condition);

    std::string name_;
    std::shared_ptr<Service> service_;
};

/// Throws Fault::cannot_list, saying how to mend it.
[[noreturn]] void fail_unlistable(const std::string& folder, const std::string& cause);

}  // namespace h5zarr::remote
