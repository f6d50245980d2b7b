#include "formats/hub/http_client.hpp"

#include <cctype>
#include <exception>

#include <curl/curl.h>

#include "base/environment.hpp"
#include "base/error.hpp"

namespace troupe::core::hub {
namespace {

constexpr long kOk = 200;
constexpr long kPartialContent = 206;
constexpr long kTooManyRequests = 429;
constexpr long kServerError = 500;

constexpr long kMostRedirects = 10;
constexpr long kSecondsToConnect = 10;
constexpr long kSecondsOfSilence = 60;
constexpr long kPieceBytes = 512 << 10;

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

bool has_content(long status) {
  return status == kOk || status == kPartialContent;
}

// What libcurl's callbacks share. No exception may pass through its C code.
struct Transfer {
  CURL* curl;
  int64_t start;
  HttpClient::Receive receive;
  int64_t received = 0;
  std::exception_ptr failure;
};

size_t on_piece(char* bytes, size_t /*one*/, size_t count, void* shared) {
  Transfer& transfer = *static_cast<Transfer*>(shared);
  const long status = status_of(transfer.curl);
  if (!has_content(status)) return CURL_WRITEFUNC_ERROR;
  try {
    const int64_t start = status == kPartialContent ? transfer.start : 0;
    transfer.receive(start + transfer.received, {bytes, count});
    transfer.received += count;
    return count;
  } catch (...) {
    transfer.failure = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

int on_progress(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

}  // namespace

bool HttpClient::Outcome::is_passing() const {
  return !succeeded() && (status == 0 || has_content(status) || status == kTooManyRequests ||
                          status >= kServerError);
}

HttpClient::HttpClient(const std::string& token, std::stop_token stop)
    : curl_(curl_easy_init(), curl_easy_cleanup), stop_(std::move(stop)) {
  CURL* curl = curl_.get();
  if (curl == nullptr) throw std::bad_alloc();
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "troupe");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMostRedirects);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSecondsOfSilence);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kPieceBytes);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_piece);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (const auto file = environment_variable("SSL_CERT_FILE"))
    curl_easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
}

HttpClient::Outcome HttpClient::get(const std::string& url, const Range& range, Receive receive) {
  CURL* curl = curl_.get();
  Transfer transfer{curl, range.start, receive};
  const std::string bytes =
      fmt::format("{}-{}", range.start, range.end ? std::to_string(*range.end - 1) : "");
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR,
                   url.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_RANGE, range.start > 0 || range.end ? bytes.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop_);
  const CURLcode result = curl_easy_perform(curl);

  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (stop_.stop_requested()) throw Cancelled("the download was interrupted");
  const long status = status_of(curl);
  // on_piece() refuses the body of an error.
  if (result != CURLE_OK && result != CURLE_WRITE_ERROR)
    return {has_content(status) ? status : 0, curl_easy_strerror(result)};
  return {status, has_content(status) ? "" : fmt::format("it answered with status {}", status)};
}

std::string HttpClient::header(const char* name) const {
  constexpr int kLastRequest = -1;
  curl_header* found = nullptr;
  const CURLHcode result =
      curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, kLastRequest, &found);
  return result == CURLHE_OK ? found->value : "";
}

std::string escaped_path(std::string_view path) {
  constexpr std::string_view kPlainSigns = "/-._~";
  std::string escaped;
  for (const unsigned char letter : path) {
    if (std::isalnum(letter) != 0 || kPlainSigns.find(letter) != std::string_view::npos)
      escaped += letter;
    else
      escaped += fmt::format("%{:02X}", letter);
  }
  return escaped;
}

}  // namespace troupe::core::hub
