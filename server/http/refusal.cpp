#include "server/http/refusal.hpp"

namespace troupe::server {

std::string_view phrase_of(Status status) {
  constexpr std::pair<Status, std::string_view> kPhrases[] = {
      {Status::kOk, "OK"},
      {Status::kBadRequest, "Bad Request"},
      {Status::kUnauthorized, "Unauthorized"},
      {Status::kForbidden, "Forbidden"},
      {Status::kNotFound, "Not Found"},
      {Status::kWrongMethod, "Method Not Allowed"},
      {Status::kClientTooSlow, "Request Timeout"},
      {Status::kBodyTooLarge, "Content Too Large"},
      {Status::kPathTooLong, "URI Too Long"},
      {Status::kUnknownEncoding, "Unsupported Media Type"},
      {Status::kModelFailed, "Unprocessable Content"},
      {Status::kHeadTooLarge, "Request Header Fields Too Large"},
      {Status::kClientGone, "Client Closed Request"},
      {Status::kUnavailable, "Service Unavailable"},
      {Status::kTimedOut, "Gateway Timeout"},
  };
  for (const auto& [each, phrase] : kPhrases)
    if (each == status) return phrase;
  return "Internal Server Error";
}

}  // namespace troupe::server
