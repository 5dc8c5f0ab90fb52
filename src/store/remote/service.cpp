#include "store/remote/service.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <random>

#include "store/remote/body_reader.hpp"
#include "store/remote/io_thread.hpp"

namespace h5zarr::remote {
namespace {

using std::chrono::milliseconds;

constexpr unsigned most_redirects = 10;
constexpr milliseconds first_backoff{100};

/// Retry-After holds seconds or a date.
milliseconds pause_asked_for(const Response& response) {
    const std::string text = response.header("retry-after");
    int seconds = 0;
    if (text.empty() || std::from_chars(text.data(), text.data() + text.size(), seconds).ec == std::errc()) {
        return std::chrono::seconds(seconds);
    }
    return std::chrono::seconds(curl_getdate(text.c_str(), nullptr) - std::time(nullptr));
}

}  // namespace

class Service::Attempts final : public Job {
public:
    Attempts(std::shared_ptr<Service> service, Request request, Done done)
        : service_(std::move(service)), request_(std::move(request)), done_(std::move(done)) {
        if (auto range = range_header(request_.target.range)) request_.headers.push_back(std::move(*range));
    }

    [[nodiscard]] const Request& request() const override { return request_; }
    [[nodiscard]] const Options& options() const override { return service_->options(); }

    const Route& route() override {
        if (redirects_ == 0) route_ = service_->route(request_);
        return route_;
    }

    std::optional<milliseconds> conclude(Response response) noexcept override {
        try {
            if (const auto pause = next_attempt(response)) return pause;
        } catch (...) {
            response = {.error = std::current_exception()};
        }
        response.was_retried = retries_ > 0;
        done_(std::move(response));
        return std::nullopt;
    }

private:
    std::optional<milliseconds> next_attempt(const Response& response) {
        if (service_->redirect(request_, response, route_)) {
            if (++redirects_ > most_redirects) fail(Fault::other, describe(request_), " failed: too many redirects");
            return milliseconds(0);
        }
        // The range lies past the end. Not every server says where that is, so ask for all and keep none.
        const auto is_range = [](const std::string& line) { return line.starts_with("Range:"); };
        if (response.status == status::bad_range && std::erase_if(request_.headers, is_range) > 0) {
            return milliseconds(0);
        }
        if (retries_ == options().retries || !service_->is_transient(request_, response)) return std::nullopt;
        const milliseconds backoff = jittered(first_backoff * (1 << std::min(retries_++, 10U)));
        redirects_ = 0;
        return std::min(std::max(backoff, pause_asked_for(response)), options().timeout);
    }

    std::shared_ptr<Service> service_;
    Request request_;
    Done done_;
    Route route_;
    unsigned redirects_ = 0;
    unsigned retries_ = 0;
};

void Service::send(Request request, Done done) {
    submit(std::make_unique<Attempts>(shared_from_this(), std::move(request), std::move(done)));
}

std::vector<Response> Service::exchange_all(std::span<const Request> requests) {
    struct Gathering {
        std::mutex mutex;
        std::condition_variable complete;
        std::vector<Response> responses;
        std::size_t count = 0;
    };
    const auto all = std::make_shared<Gathering>();
    all->responses.resize(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
        send(requests[i], [all, i](Response response) {
            std::unique_lock guard(all->mutex);
            all->responses[i] = std::move(response);
            const bool is_last = ++all->count == all->responses.size();
            guard.unlock();
            if (is_last) all->complete.notify_one();
        });
    }
    std::unique_lock guard(all->mutex);
    all->complete.wait(guard, [&] { return all->count == requests.size(); });
    return std::move(all->responses);
}

Response Service::exchange(const Request& request) { return std::move(exchange_all({&request, 1}).front()); }

std::exception_ptr Service::failure(const Request& request, const Response& response, const std::string& advice) const {
    if (response.error) return response.error;
    const Fault fault = response.is({status::unauthorized, status::forbidden})        ? Fault::denied
                        : response.status == status::not_found                        ? Fault::not_found
                        : response.is({status::not_allowed, status::not_implemented}) ? Fault::unsupported
                                                                                      : Fault::other;
    return std::make_exception_ptr(
        Error(fault, concat(describe(request), " failed with HTTP status ", response.status,
                            response.was_retried ? " after retries" : "", explain(response), advice)));
}

void Service::require(const Request& request, const Response& response) const {
    if (!response.succeeded()) std::rethrow_exception(failure(request, response));
}

bool Service::is_absent(const Response& response) const { return response.status == status::not_found; }

bool Service::is_transient(const Request& /*request*/, const Response& response) const {
    return response.error_is_transient ||
           response.is({status::request_timeout, status::too_many_requests, status::server_error, status::bad_gateway,
                        status::unavailable, status::gateway_timeout});
}

milliseconds jittered(milliseconds longest) {
    std::random_device entropy;
    return milliseconds(std::uniform_int_distribution(longest.count() / 2, longest.count())(entropy));
}

}  // namespace h5zarr::remote
