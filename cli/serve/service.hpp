#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/serve/admission.hpp"
#include "cli/serve/bearer_token.hpp"
#include "cli/serve/http.hpp"
#include "cli/serve/metrics.hpp"
#include "cli/serve/served_model.hpp"
#include "cli/serve/signature.hpp"

namespace troupe::cli {

// What each route does.
class Service {
 public:
  struct Settings {
    std::string name;
    Seconds timeout;
    std::optional<BearerToken> token;
  };

  Service(Settings settings, const Signature& signature, ServedModel& model, Admission& admission);

  // A failure is a reply too. Many threads may call it at once.
  HttpReply answer(const HttpRequest& request);

 private:
  struct Visit;

  HttpReply dispatch(const HttpRequest& request, Visit& visit);
  bool is_authorised(const HttpRequest& request) const;
  std::optional<std::string> obstacle();
  HttpReply readiness(const HttpRequest& request, Json answer);
  void admit(const HttpRequest& request, Visit& visit);
  HttpReply infer(const HttpRequest& request, Visit& visit);
  HttpReply generate(const HttpRequest& request, Visit& visit);

  const Settings settings_;
  const Signature& signature_;
  ServedModel& model_;
  Admission& admission_;
  Metrics metrics_;
};

}  // namespace troupe::cli
