#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/admission.hpp"
#include "server/http/allowed_hosts.hpp"
#include "server/http/bearer_token.hpp"
#include "server/http/http.hpp"
#include "server/inference_protocol/generate_request.hpp"
#include "server/inference_protocol/signature.hpp"
#include "server/text_routes.hpp"

namespace troupe::server {

// What each route does.
class Service {
 public:
  struct Settings {
    std::string name;
    Seconds timeout;
    AllowedHosts hosts;  // heeded only without a token
    std::optional<BearerToken> token;
  };

  Service(Settings settings, const Signature& signature, ServedModel& model, Admission& admission);

  // A failure is a reply too. Many threads may call it at once.
  HttpReply answer(const HttpRequest& request);

 private:
  HttpReply reply_or_refusal(Visit& visit, const std::function<HttpReply()>& make);
  HttpReply dispatch(const HttpRequest& request, const SharedVisit& visit);
  bool is_authorised(const HttpRequest& request) const;
  std::optional<std::string> obstacle();
  HttpReply readiness(const HttpRequest& request, Json answer);
  HttpReply accept(const HttpRequest& request, const SharedVisit& visit);
  HttpReply infer(HttpRequest& request, Visit& visit);
  HttpReply generate(const HttpRequest& request, const SharedVisit& visit);
  std::optional<std::string> stream(GenerateRequest& generation, Visit& visit,
                                    const HttpReply::Send& send);

  const Settings settings_;
  const Signature& signature_;
  ServedModel& model_;
  Admission& admission_;
  Metrics metrics_;
  TextRoutes text_routes_;
};

}  // namespace troupe::server
