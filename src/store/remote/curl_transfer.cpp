#include "store/remote/curl_transfer.hpp"

#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "store/remote/fork_mutex.hpp"
#include "store/url.hpp"

namespace h5zarr::remote {
namespace {

constexpr long socket_buffer_bytes = 512 << 10;
/// How long an upload waits for "100 Continue" from a server that may never say it.
constexpr long continue_wait_ms = 100;

/// The last of an upload may lie in a server's or a proxy's buffers, where we cannot see it move. It gets the time
/// that this rate needs, up to a limit, on top of the timeout.
constexpr std::size_t slowest_unseen_bytes_per_ms = 32;
constexpr std::chrono::milliseconds longest_unseen_upload{5000};
constexpr std::chrono::milliseconds upload_watch_interval{200};

/// Each descriptor that libcurl has opened on this thread. Some are closed, or stand for other things by now.
std::set<int>& opened_sockets() {
    thread_local std::set<int> sockets;
    return sockets;
}

int record_socket(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) noexcept {
    try {
        opened_sockets().insert(socket);
        return CURL_SOCKOPT_OK;
    } catch (const std::bad_alloc&) {
        return CURL_SOCKOPT_ERROR;
    }
}

/// libcurl tells a running transfer's port, but not its socket. -1 where there is none.
int socket_with_port(int port) noexcept {
    for (const int socket : opened_sockets()) {
        sockaddr_in6 address{};  // an IPv4 address has its port in the same place
        socklen_t size = sizeof address;
        const bool is_open = ::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0;
        if (is_open && ntohs(address.sin6_port) == port) return socket;
    }
    return -1;
}

bool is_transient_code(CURLcode code) {
    constexpr std::array transient = {CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
                                      CURLE_PARTIAL_FILE,          CURLE_OPERATION_TIMEDOUT,   CURLE_SSL_CONNECT_ERROR,
                                      CURLE_GOT_NOTHING,           CURLE_SEND_ERROR,           CURLE_RECV_ERROR,
                                      CURLE_SEND_FAIL_REWIND,      CURLE_WEIRD_SERVER_REPLY};
    return std::ranges::find(transient, code) != transient.end();
}

}  // namespace

template <class T>
void CurlTransfer::set(CURLoption option, T value) {
    if (const CURLcode code = curl_easy_setopt(handle(), option, value); code != CURLE_OK) {
        fail(Fault::other, describe(request_), " cannot be set up: ", curl_easy_strerror(code));
    }
}

template <std::size_t (CurlTransfer::*method)(char*, std::size_t)>
std::size_t CurlTransfer::callback(char* data, std::size_t size, std::size_t count, void* self) noexcept {
    auto& transfer = *static_cast<CurlTransfer*>(self);
    transfer.last_progress_ = Clock::now();
    std::size_t handled = method == &CurlTransfer::on_upload ? CURL_READFUNC_ABORT : 0;
    fork_mutex().unlock();  // making a buffer may take a lock
    try {
        handled = (transfer.*method)(data, size * count);
    } catch (...) {
        transfer.response_.error = std::current_exception();
    }
    fork_mutex().lock();
    return handled;
}

CurlTransfer::CurlTransfer(const Request& request, const Route& route, std::chrono::milliseconds timeout)
    : request_(request), route_(route), timeout_(timeout) {
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});  // many connections carry more than one shared one
    set(CURLOPT_USERAGENT, "h5zarr");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, socket_buffer_bytes);
    set(CURLOPT_ERRORBUFFER, cause_.data());
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_SOCKOPTFUNCTION, &record_socket);
    const curl_prereq_callback connected = [](void* self, char* /*ip*/, char* /*own_ip*/, int /*port*/, int own_port) {
        static_cast<CurlTransfer*>(self)->local_port_ = own_port;
        return callback<&CurlTransfer::on_connected>(nullptr, 1, 1, self) == 1 ? CURL_PREREQFUNC_OK
                                                                               : CURL_PREREQFUNC_ABORT;
    };
    set(CURLOPT_PREREQFUNCTION, connected);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_HEADERFUNCTION, &callback<&CurlTransfer::on_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &callback<&CurlTransfer::on_body>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request.method == "POST") {
        // Given the body whole, libcurl can hash it for a signature, as STS demands.
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
        set(CURLOPT_COPYPOSTFIELDS, request.body.joined().data());
    } else if (request.method == "PUT" || !request.body.empty()) {
        set_upload();
    }
    set_route(route);
    for (const std::string& line : request.headers) add_header(line);
    set(CURLOPT_HTTPHEADER, headers_.get());
}

void CurlTransfer::add_header(const std::string& line) {
    curl_slist* list = curl_slist_append(headers_.get(), line.c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(list);
}

void CurlTransfer::set_route(const Route& route) {
    set(CURLOPT_URL, route.url.c_str());
    for (const std::string& line : route.headers) add_header(line);
    if (!route.user.empty() || !route.password.empty()) {
        set(CURLOPT_USERNAME, route.user.c_str());
        set(CURLOPT_PASSWORD, route.password.c_str());
    }
    if (!route.signing_scope.empty()) set(CURLOPT_AWS_SIGV4, ("aws:amz:" + route.signing_scope).c_str());
    if (!route.ca_file.empty()) set(CURLOPT_CAINFO, route.ca_file.c_str());
    if (!route.ca_folder.empty()) set(CURLOPT_CAPATH, route.ca_folder.c_str());
    set(CURLOPT_ACCEPT_ENCODING, "identity");
    // Some servers compress all the same. When libcurl decodes, it refuses each encoding that it does not know.
    set(CURLOPT_HTTP_CONTENT_DECODING, route.decompresses ? 1L : 0L);
}

void CurlTransfer::set_upload() {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    set(CURLOPT_UPLOAD_BUFFERSIZE, socket_buffer_bytes);
    set(CURLOPT_EXPECT_100_TIMEOUT_MS, continue_wait_ms);
    set(CURLOPT_READFUNCTION, &callback<&CurlTransfer::on_upload>);
    set(CURLOPT_READDATA, this);
    // libcurl starts again when it finds that the server had closed an idle connection.
    const curl_seek_callback rewind = [](void* self, curl_off_t offset, int /*origin*/) {
        static_cast<CurlTransfer*>(self)->bytes_sent_ = static_cast<std::size_t>(offset);
        return CURL_SEEKFUNC_OK;
    };
    set(CURLOPT_SEEKFUNCTION, rewind);
    set(CURLOPT_SEEKDATA, this);
}

void CurlTransfer::check_may_send() {
    if (!route_.may_send || route_.may_send()) return;
    response_.error_is_transient = true;
    fail(Fault::other, describe(request_), " was not sent: this writer's lock on the store has lapsed");
}

std::size_t CurlTransfer::on_connected(char* /*data*/, std::size_t size) {
    ++times_sent_;
    socket_ = -1;
    check_may_send();
    return size;
}

int CurlTransfer::status() const {
    long code = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
}

bool CurlTransfer::has_unexpected_encoding() const {
    if (!request_.only_reads() || request_.method == "HEAD" || response_.header("content-encoding").empty())
        return false;
    // A range of a compressed value cannot be decompressed.
    if (response_.is_compressed()) return !route_.decompresses || status() == status::partial_content;
    return route_.decompresses;
}

void CurlTransfer::copy_headers() {
    response_.headers.clear();
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(handle(), CURLH_HEADER, -1, header)) != nullptr;) {
        response_.headers[lower_case(header->name)] = trimmed(header->value);
    }
}

std::size_t CurlTransfer::on_header(char* data, std::size_t size) {
    if (!trimmed({data, size}).empty()) return size;
    copy_headers();  // a blank line ends them
    response_.has_unexpected_encoding = has_unexpected_encoding();
    return response_.has_unexpected_encoding ? 0 : size;
}

BodyReader& CurlTransfer::reader() {
    if (reader_) return *reader_;
    if (response_.headers.empty()) copy_headers();  // the connection closed before the blank line
    response_.status = status();
    return reader_.emplace(request_, response_);
}

std::size_t CurlTransfer::on_body(char* data, std::size_t size) {
    has_enough_ = !reader().take(bytes_of({data, size}));
    return has_enough_ ? 0 : size;
}

std::size_t CurlTransfer::on_upload(char* data, std::size_t size) {
    check_may_send();
    const Rope next = request_.body.slice(bytes_sent_, size);
    next.copy_to(reinterpret_cast<std::byte*>(data));
    bytes_sent_ += next.size();
    return next.size();
}

/// The system takes megabytes at once, and may need minutes to send them. Its queue shows whether they move.
void CurlTransfer::watch_upload(Clock::time_point now) noexcept {
    if (now - std::max(last_progress_, last_watched_) < upload_watch_interval) return;
    last_watched_ = now;
    if (socket_ < 0) socket_ = socket_with_port(local_port_);
    int queued = 0;
    if (socket_ >= 0) ::ioctl(socket_, TIOCOUTQ, &queued);
    curl_off_t sent = 0;
    curl_easy_getinfo(handle(), CURLINFO_SIZE_UPLOAD_T, &sent);
    if (std::exchange(bytes_acknowledged_, sent - queued) < sent - queued) last_progress_ = now;
}

bool CurlTransfer::is_stalled(Clock::time_point now) noexcept {
    if (bytes_sent_ > 0) watch_upload(now);
    const std::chrono::milliseconds unseen(bytes_sent_ / slowest_unseen_bytes_per_ms);
    return now - last_progress_ >= timeout_ + std::min(unseen, longest_unseen_upload);
}

Response CurlTransfer::finish(CURLcode result) {
    // libcurl sends a request again by itself where a connection that it reused closes with no answer.
    response_.was_retried = times_sent_ > 1;
    if (response_.has_unexpected_encoding) return std::move(response_);
    try {
        if (response_.error) std::rethrow_exception(response_.error);
        if (has_enough_) result = CURLE_OK;
        if (result == CURLE_OK && !reader().finish()) result = CURLE_PARTIAL_FILE;
        if (result == CURLE_OPERATION_TIMEDOUT) {
            fail(Fault::other, describe(request_), " failed: the server was silent for the timeout of ",
                 timeout_.count(), " ms");
        }
        if (result != CURLE_OK) {
            fail(Fault::other, describe(request_), " failed: ", cause_[0] ? cause_.data() : curl_easy_strerror(result));
        }
        char* location = nullptr;
        curl_easy_getinfo(handle(), CURLINFO_REDIRECT_URL, &location);
        if (location != nullptr) response_.location = location;
        return std::move(response_);
    } catch (...) {
        return {.error = std::current_exception(),
                .error_is_transient = response_.error_is_transient || is_transient_code(result)};
    }
}

}  // namespace h5zarr::remote
