#pragma once

#include <filesystem>
#include <memory>

#include "server/served_model.hpp"
#include "server/visit.hpp"

namespace troupe::server {

class JsonObject;
class LanguageModel;
class TextEncoder;

// The routes under /v1, which deal in text.
class TextRoutes {
 public:
  // The name is UTF-8.
  TextRoutes(std::string name, ServedModel& model, Admission& admission);
  ~TextRoutes();

  HttpReply list_models() const;
  HttpReply describe_model(std::string_view name) const;
  // For a whole request that has a place in the queue.
  HttpReply run(const HttpRequest& request, const SharedVisit& visit);

 private:
  void expect_served(std::string_view name) const;
  HttpReply generate(const HttpRequest& request, const JsonObject& body, const SharedVisit& visit);
  HttpReply encode(const JsonObject& body, Visit& visit);

  const std::string name_;
  const int64_t started_;
  ServedModel& model_;
  Admission& admission_;
  std::unique_ptr<const LanguageModel> language_model_;
  std::unique_ptr<const TextEncoder> encoder_;
};

}  // namespace troupe::server
