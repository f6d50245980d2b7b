#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace troupe::server {

enum class Status {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kWrongMethod = 405,
  kClientTooSlow = 408,
  kBodyTooLarge = 413,
  kPathTooLong = 414,
  kUnknownEncoding = 415,
  kModelFailed = 422,
  kHeadTooLarge = 431,
  kClientGone = 499,  // nginx's number for it
  kInternalError = 500,
  kUnavailable = 503,
  kTimedOut = 504,
};

// For the status line.
std::string_view phrase_of(Status status);

// Ends one request with this status.
class Refusal : public std::runtime_error {
 public:
  template <class... Args>
  Refusal(Status status, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}

  // For the APIs whose errors name the request's field, and have a word for programs.
  Refusal about(std::string_view field, std::string_view code = "") && {
    field_ = field;
    code_ = code;
    return std::move(*this);
  }

  Status status() const { return status_; }
  const std::string& field() const { return field_; }
  const std::string& code() const { return code_; }

 private:
  Status status_;
  std::string field_;
  std::string code_;
};

template <class... Args>
Refusal bad_request(fmt::format_string<Args...> format, Args&&... args) {
  return {Status::kBadRequest, format, std::forward<Args>(args)...};
}

}  // namespace troupe::server
