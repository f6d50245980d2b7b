#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/admission.hpp"
#include "server/http/allowed_hosts.hpp"
#include "server/http/bearer_token.hpp"
#include "server/http/http.hpp"
#include "server/monitor.hpp"
#include "server/visit.hpp"

namespace troupe::server {

// Who may use which route, and where it leads.
class Service {
 public:
  struct Settings {
    Seconds timeout;
    AllowedHosts hosts;  // heeded only without a token
    std::optional<BearerToken> token;
  };

  Service(Settings settings, ServedModels& models, Admission& admission);

  // A failure is a reply too. Many threads may call it at once.
  HttpReply answer(const HttpRequest& request);

 private:
  HttpReply reply_or_refusal(Visit& visit, const std::function<HttpReply()>& make);
  HttpReply dispatch(const HttpRequest& request, const SharedVisit& visit);
  bool is_authorised(const HttpRequest& request) const;
  HttpReply readiness(const HttpRequest& request, std::optional<std::string> obstacle, Json answer);
  HttpReply accept(const HttpRequest& request, const SharedVisit& visit);

  const Settings settings_;
  ServedModels& models_;
  Admission& admission_;
  Monitor monitor_;
};

}  // namespace troupe::server
