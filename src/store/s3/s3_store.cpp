#include "store/s3/s3_store.hpp"

#include <algorithm>

#include "store/keys.hpp"
#include "store/remote/remote_store.hpp"
#include "store/s3/conditions.hpp"
#include "store/s3/leases.hpp"
#include "store/s3/move.hpp"
#include "store/s3/objects.hpp"

namespace h5zarr::remote {
namespace {

constexpr std::size_t most_keys_in_a_delete = 1000;

class S3Store final : public RemoteStore {
public:
    S3Store(std::string name, const std::shared_ptr<S3Service>& s3)
        : RemoteStore(std::move(name), s3, s3->options().is_only_writer ? Conditions::none : Conditions::quoted_etags),
          s3_(*s3),
          leases_(s3) {}

    void begin_writing() override {
        if (!is_only_writer()) set_conditions(learn_conditions(s3_));
        is_writing_ = true;
    }

    std::unique_ptr<Lease> take_lease(const std::string& name) override {
        check_key(name);
        return is_only_writer() ? std::make_unique<SoleWriterLease>() : leases_.take(name);
    }

    LeaseHolders lease_holders(const std::string& name) override {
        check_key(name);
        return is_only_writer() ? LeaseHolders{} : leases_.holders(name);
    }

    std::vector<Entry> list(const std::string& folder) override {
        const std::vector<Entry> objects = list_objects(s3_, folder, false);
        for (const Entry& object : objects) {
            if (is_writing_ && folder.empty() && object.name.starts_with(writer_prefix)) leases_.sweep(object.name);
        }
        return entries_of(objects, [](const Entry& entry) {
            return !entry.name.empty() && !is_writer_path(entry.name, entry.is_folder);
        });
    }

    std::vector<Entry> list_deep(const std::string& folder) override {
        return entries_of(list_objects(s3_, folder, true), is_store_key);
    }

    void erase_folder(const std::string& folder) override {
        const std::vector<Entry> objects = list_objects(s3_, folder, true);
        erase_in_order(folder, entries_of(objects, [](const Entry& entry) { return !entry.is_folder; }));
        delete_folder_markers(s3_, folder, objects);
    }

    void rename(const std::string& from, const std::string& to) override {
        check_move(from, to);
        move_folder(*this, s3_, from, to);
    }

private:
    [[nodiscard]] bool is_only_writer() const { return s3_.options().is_only_writer; }

    static std::vector<Entry> entries_of(const std::vector<Entry>& objects, bool (*is_wanted)(const Entry&)) {
        std::vector<Entry> entries;
        std::ranges::copy_if(objects, std::back_inserter(entries), is_wanted);
        return entries;
    }

    void delete_keys(std::span<const std::string> keys) override {
        while (!keys.empty()) {
            const auto batch = keys.first(std::min(keys.size(), most_keys_in_a_delete));
            if (batch.size() == 1 || !delete_batch(s3_, batch)) RemoteStore::delete_keys(batch);
            keys = keys.subspan(batch.size());
        }
    }

    S3Service& s3_;
    Leases leases_;
    std::atomic<bool> is_writing_ = false;
};

}  // namespace
}  // namespace h5zarr::remote

std::shared_ptr<h5zarr::Store> h5zarr::open_s3_store(const Url& url, const Options& options) {
    if (!url.login.empty()) fail(Fault::unsupported, "an s3 URL takes no credentials: set the AWS_* variables");
    if (!is_valid_key(url.host)) fail(Fault::not_found, "the URL names no bucket");
    const std::string folder(trimmed(url.path, "/"));
    check_folder(folder);
    const auto service = std::make_shared<remote::S3Service>(url.host, as_prefix(folder),
                                                             remote::S3Settings::from_environment(), options);
    return std::make_shared<remote::S3Store>(url.text(), service);
}
