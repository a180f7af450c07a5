#include "lm/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <utility>

#include "core/ascii.h"
#include "core/message.h"
#include "lm/hub/names.h"

namespace nybble::hub {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxRedirects = 10;
constexpr std::size_t kMaxOtherBytes = 1 << 20;
constexpr long kConnectTimeoutSeconds = 10;
constexpr long kBufferBytes = 256L << 10;
constexpr Seconds kNoticeableSilence{0.5};

CURL* open_curl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) throw IoError("cannot start libcurl");
  return curl;
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text == nullptr ? "" : text;
}

bool may_pass(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      return true;
    default:
      return false;
  }
}

// A server may quote the token in its complaint, which is printed.
void hide_token(Response& response, const std::string& token) {
  const auto complaint = response.headers.find("x-error-message");
  if (token.empty() || complaint == response.headers.end()) return;
  constexpr std::string_view kHidden = "***";
  std::string& text = complaint->second;
  for (std::size_t at = 0; (at = text.find(token, at)) != std::string::npos; at += kHidden.size()) {
    text.replace(at, token.size(), kHidden);
  }
}

// One request and its answer, without following redirects.
class Exchange {
 public:
  Exchange(CURL* curl, const Settings& settings, const Request& request, const std::string& url,
           Response& response)
      : curl_(curl),
        request_(request),
        response_(response),
        origin_(origin_of(url)),
        timeout_(request.on_data ? settings.download_timeout : settings.lookup_timeout) {
    set_connection(settings);
    set_request(settings, url);
    set_callbacks();
  }
  // The handle outlives this object, and must not keep pointers into it.
  ~Exchange() { curl_easy_reset(curl_); }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  // Returns where the answer redirects to, or "".
  std::string run() {
    const CURLcode code = curl_easy_perform(curl_);
    if (exception_) std::rethrow_exception(exception_);
    if (code != CURLE_OK) {
      const char* cause = error_text_[0] != '\0' ? error_text_.data() : curl_easy_strerror(code);
      if (may_pass(code)) throw TransientError(message(origin_, ": ", cause));
      throw HubUnreachable(message(origin_, ": ", cause));
    }
    const char* location = nullptr;
    curl_easy_getinfo(curl_, CURLINFO_REDIRECT_URL, &location);
    return location == nullptr ? "" : location;
  }

 private:
  void set_connection(const Settings& settings) {
    curl_easy_setopt(curl_, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl_, CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds);
    curl_easy_setopt(curl_, CURLOPT_BUFFERSIZE, kBufferBytes);
    curl_easy_setopt(curl_, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl_, CURLOPT_ERRORBUFFER, error_text_.data());
    if (!settings.ca_file.empty())
      curl_easy_setopt(curl_, CURLOPT_CAINFO, settings.ca_file.c_str());
    if (!settings.ca_folder.empty())
      curl_easy_setopt(curl_, CURLOPT_CAPATH, settings.ca_folder.c_str());
  }

  void set_request(const Settings& settings, const std::string& url) {
    add_header("User-Agent: nybble");
    add_header("Accept-Encoding: identity");  // Sizes and ranges must count the file's own bytes.
    if (request_.offset > 0)
      add_header(message("Range: bytes=", std::to_string(request_.offset), "-"));
    if (!settings.token.empty() && origin_ == origin_of(settings.endpoint)) {
      add_header("Authorization: Bearer " + settings.token);
    }
    curl_easy_setopt(curl_, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl_, CURLOPT_NOBODY, request_.on_data ? 0L : 1L);
    curl_easy_setopt(curl_, CURLOPT_HTTPHEADER, headers_.get());
  }

  void add_header(const std::string& line) {
    curl_slist* first = curl_slist_append(headers_.get(), line.c_str());
    if (first == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(first);
  }

  void set_callbacks() {
    curl_easy_setopt(curl_, CURLOPT_HEADERFUNCTION, &receive<&Exchange::take_header>);
    curl_easy_setopt(curl_, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(curl_, CURLOPT_WRITEFUNCTION, &receive<&Exchange::take_body>);
    curl_easy_setopt(curl_, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl_, CURLOPT_XFERINFOFUNCTION, &tick);
    curl_easy_setopt(curl_, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 0L);
  }

  template <void (Exchange::*Take)(std::string_view)>
  static std::size_t receive(const char* data, std::size_t /*one*/, std::size_t size, void* self) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    const bool taken = exchange.succeeds([&] { (exchange.*Take)({data, size}); });
    exchange.last_heard_ = Clock::now();
    return taken ? size : 0;
  }

  static int tick(void* self, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                  curl_off_t /*unused*/) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    return exchange.succeeds([&] { exchange.check_silence(); }) ? 0 : 1;
  }

  // An exception cannot pass through C, so it waits until libcurl has returned.
  template <class Step>
  bool succeeds(Step step) noexcept {
    try {
      if (!exception_) step();
    } catch (...) {
      exception_ = std::current_exception();
    }
    return !exception_;
  }

  void take_header(std::string_view line) {
    count_other(line);
    long status = 0;
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &status);
    response_.status = static_cast<int>(status);
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) return;
    response_.headers.emplace(to_lower(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }

  void take_body(std::string_view piece) {
    if (response_.status / 100 == 2 && request_.on_data) {
      request_.on_data(response_, piece);
    } else {
      count_other(piece);
    }
  }

  // Headers and error pages show no progress, so an endless one could not even be cancelled.
  void count_other(std::string_view bytes) {
    other_bytes_ += bytes.size();
    if (other_bytes_ > kMaxOtherBytes) {
      throw TransientError(message(origin_, " answered ", response_.status, " with over ",
                                   kMaxOtherBytes, " bytes that are not the file's"));
    }
  }

  void check_silence() {
    const Seconds silence = Clock::now() - last_heard_;
    if (silence > timeout_) {
      throw TransientError(message(origin_, ": nothing arrived for ", timeout_.count(), " s"));
    }
    if (silence > kNoticeableSilence && request_.on_wait) request_.on_wait();
  }

  CURL* curl_;
  const Request& request_;
  Response& response_;
  std::string origin_;
  Seconds timeout_;
  std::size_t other_bytes_ = 0;
  Clock::time_point last_heard_ = Clock::now();
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::exception_ptr exception_;
};

}  // namespace

std::string_view Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpClient::HttpClient(Settings settings)
    : settings_(std::move(settings)), curl_(open_curl(), curl_easy_cleanup) {}

Response HttpClient::send(const Request& request) {
  Response response;
  std::string url = request.url;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    url = Exchange(curl_.get(), settings_, request, url, response).run();
    hide_token(response, settings_.token);
    // The hub describes a large file in its redirect, to storage that need not answer HEAD.
    const bool is_described = !request.on_data && !response.header("x-linked-size").empty();
    if (url.empty() || is_described) return response;
    std::erase_if(response.headers, [](const auto& h) { return !h.first.starts_with("x-"); });
  }
  throw HubUnreachable(message(origin_of(request.url), ": over ", kMaxRedirects, " redirects"));
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  const bool is_valid = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = is_valid ? url_part(parts.get(), CURLUPART_SCHEME) : "";
  if (scheme != "http" && scheme != "https") {
    throw HubUnreachable("HF_ENDPOINT, or a redirect from it, is not an http or https address");
  }
  return message(scheme, "://", to_lower(url_part(parts.get(), CURLUPART_HOST)), ":",
                 url_part(parts.get(), CURLUPART_PORT));
}

std::string escape_path(std::string_view path) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string escaped;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_name_character(c) || c == '/') {
      escaped += c;
    } else {
      escaped += {'%', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return escaped;
}

}  // namespace nybble::hub
