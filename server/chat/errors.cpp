#include "server/chat/errors.hpp"

namespace troupe::server {
namespace {

bool is_our_fault(Status status) {
  return status >= Status::kInternalError || status == Status::kModelFailed;
}

const char* anthropic_type(Status status) {
  constexpr std::pair<Status, const char*> kTypes[] = {
      {Status::kUnauthorized, "authentication_error"}, {Status::kForbidden, "permission_error"},
      {Status::kNotFound, "not_found_error"},          {Status::kBodyTooLarge, "request_too_large"},
      {Status::kUnavailable, "overloaded_error"},      {Status::kTimedOut, "timeout_error"}};
  for (const auto& [each, type] : kTypes)
    if (each == status) return type;
  return is_our_fault(status) ? "api_error" : "invalid_request_error";
}

}  // namespace

Json openai_error(const Refusal& refusal) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"error",
           {{"message", refusal.what()},
            {"type", is_our_fault(refusal.status()) ? "server_error" : "invalid_request_error"},
            {"param", or_null(refusal.field())},
            {"code", or_null(refusal.code())}}}};
}

Json anthropic_error(const Refusal& refusal) {
  return {{"type", "error"},
          {"error", {{"type", anthropic_type(refusal.status())}, {"message", refusal.what()}}}};
}

}  // namespace troupe::server
