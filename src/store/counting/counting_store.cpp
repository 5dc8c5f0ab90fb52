#include "store/counting/counting_store.hpp"

#include <cinttypes>
#include <cstdio>

#include "base/printable.hpp"

namespace h5zarr {

CountingStore::CountingStore(std::shared_ptr<Store> inner, LogLevel log)
    : WatchedStore(std::move(inner)), log_(log), name_(printable(name())) {}

CountingStore::~CountingStore() {
    if (log_ == LogLevel::off) return;
    // One write, so that the lines of several processes do not mix.
    std::array<char, 512> counts{};
    std::size_t used = 0;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
        used += static_cast<std::size_t>(
            std::snprintf(&counts[used], counts.size() - used, "%s=%" PRIu64 " ", call_names[i], calls_[i].load()));
    }
    std::fprintf(stderr, "h5zarr: %s: %sbytes_read=%" PRIu64 " bytes_written=%" PRIu64 "\n", name_.c_str(),
                 counts.data(), bytes_read(), bytes_written());
}

void CountingStore::reset() {
    for (auto& calls : calls_) calls = 0;
    traffic().read = 0;
    traffic().written = 0;
}

void CountingStore::before(StoreCall call, const std::string& key) {
    const auto kind = static_cast<std::size_t>(call);
    ++calls_[kind];
    if (log_ == LogLevel::debug)
        std::fprintf(stderr, "h5zarr: %s: %s %s\n", name_.c_str(), call_names[kind], printable(key).c_str());
}

}  // namespace h5zarr
