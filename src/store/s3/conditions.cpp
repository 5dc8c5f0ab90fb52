#include "store/s3/conditions.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "store/remote/fork_mutex.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {
namespace {

bool is_aws(const std::string& endpoint) {
    const std::string origin = Url::parse(endpoint).value_or(Url{}).origin();
    return endpoint.empty() || origin.ends_with(".amazonaws.com") || origin.ends_with(".amazonaws.com.cn");
}

/// A key that exists only to try conditions on. Each put stores the same bytes.
class ScratchKey {
public:
    explicit ScratchKey(S3Service& s3) : s3_(s3) {}
    ScratchKey(const ScratchKey&) = delete;
    ScratchKey& operator=(const ScratchKey&) = delete;
    ~ScratchKey() { s3_.send_cleanup(std::move(removal_)); }

    /// Whether a put with this condition is accepted. Throws where it fails for another reason.
    bool accepts(const std::string& condition) {
        const Request request{.method = "PUT", .target = Get{key_}, .headers = {condition}, .body = bytes_of(key_)};
        const Response response = s3_.exchange(request);
        was_retried_ = response.was_retried;
        const bool is_unknown_header = response.status == status::bad_request && is_about_header(response);
        if (response.is({status::precondition_failed, status::not_implemented}) || is_unknown_header) return false;
        s3_.require(request, response);
        etag_ = response.header("etag");
        return true;
    }

    /// Whether the last put may have failed on what its own first attempt stored.
    [[nodiscard]] bool was_retried() const { return was_retried_; }

    /// Empty where the service gives none.
    std::string etag() {
        if (!etag_.empty()) return etag_;
        const Request request{.method = "HEAD", .target = Get{key_}};
        const Response response = s3_.exchange(request);
        if (!s3_.is_absent(response)) s3_.require(request, response);
        etag_ = response.header("etag");
        return etag_;
    }

private:
    static bool is_about_header(const Response& response) {
        constexpr std::array codes = {"", "NotImplemented", "InvalidArgument", "InvalidRequest", "BadRequest"};
        return std::ranges::find(codes, s3_error_code(response)) != codes.end();
    }

    S3Service& s3_;
    std::string key_ = writer_prefix + random_token();
    Request removal_{.method = "DELETE", .target = Get{key_}};
    std::string etag_;
    bool was_retried_ = false;
};

/// Nothing where a condition is refused, or ignored.
std::optional<Conditions> try_conditions(S3Service& s3) {
    ScratchKey key(s3);
    if (!key.accepts(if_absent) && !key.was_retried()) return std::nullopt;
    if (key.accepts(if_absent) || key.etag().empty()) return std::nullopt;
    for (const Conditions conditions : {Conditions::quoted_etags, Conditions::bare_etags}) {
        if (!key.accepts(if_match(key.etag(), conditions))) continue;
        return key.accepts(if_match(std::string(32, '0'), conditions)) ? std::nullopt : std::optional(conditions);
    }
    return std::nullopt;
}

}  // namespace

Conditions learn_conditions(S3Service& s3) {
    if (is_aws(s3.endpoint())) return Conditions::quoted_etags;
    struct Learnt {
        std::map<std::string, Conditions> by_endpoint GUARDED_BY(fork_mutex());
    };
    static auto* const learnt = new Learnt;  // leaked, for use at exit
    {
        const MutexLock lock(fork_mutex());
        const auto known = learnt->by_endpoint.find(s3.endpoint());
        if (known != learnt->by_endpoint.end()) return known->second;
    }
    const std::optional<Conditions> conditions = try_conditions(s3);
    if (!conditions) {
        fail(Fault::unsupported, "this service ignores or refuses conditional puts, so two writers could undo each ",
             "other's changes. If no other process writes to this store, set the option writers=one");
    }
    const MutexLock lock(fork_mutex());
    return learnt->by_endpoint[s3.endpoint()] = *conditions;
}

}  // namespace h5zarr::remote
