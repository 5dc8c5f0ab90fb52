#pragma once

#include <curl/curl.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>

#include "base/mutex.hpp"
#include "store/remote/body_reader.hpp"
#include "store/remote/message.hpp"

namespace h5zarr::remote {

using Clock = std::chrono::steady_clock;

/// One attempt at a request: a libcurl handle, and what its callbacks gather. Only the I/O thread uses it.
class CurlTransfer {
public:
    /// The request and the route must outlive the transfer.
    CurlTransfer(const Request& request, const Route& route, std::chrono::milliseconds timeout);
    CurlTransfer(const CurlTransfer&) = delete;
    CurlTransfer& operator=(const CurlTransfer&) = delete;
    ~CurlTransfer() = default;

    [[nodiscard]] CURL* handle() const { return handle_.get(); }
    /// Whether no byte has moved for the timeout.
    bool is_stalled(Clock::time_point now) noexcept;
    Response finish(CURLcode result);

private:
    template <class T>
    void set(CURLoption option, T value);
    void add_header(const std::string& line);
    void set_route(const Route& route);
    void set_upload();
    void copy_headers();
    void check_may_send();
    void watch_upload(Clock::time_point now) noexcept;
    [[nodiscard]] bool has_unexpected_encoding() const;
    [[nodiscard]] int status() const;

    std::size_t on_connected(char* data, std::size_t size);
    std::size_t on_header(char* data, std::size_t size);
    std::size_t on_body(char* data, std::size_t size);
    std::size_t on_upload(char* data, std::size_t size);
    /// libcurl calls this with `fork_mutex` held, which the analysis cannot see. `method` runs without it.
    template <std::size_t (CurlTransfer::*method)(char*, std::size_t)>
    static std::size_t callback(char* data, std::size_t size, std::size_t count,
                                void* self) noexcept NO_THREAD_SAFETY_ANALYSIS;
    BodyReader& reader();

    const Request& request_;
    const Route& route_;
    std::chrono::milliseconds timeout_;
    Clock::time_point last_progress_ = Clock::now();
    Clock::time_point last_watched_ = last_progress_;
    std::size_t bytes_sent_ = 0;
    curl_off_t bytes_acknowledged_ = 0;
    int local_port_ = 0;
    int socket_ = -1;  ///< looked up only for an upload that seems silent
    unsigned times_sent_ = 0;
    bool has_enough_ = false;
    Response response_;
    std::optional<BodyReader> reader_;
    std::array<char, CURL_ERROR_SIZE> cause_{};
    std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace h5zarr::remote
