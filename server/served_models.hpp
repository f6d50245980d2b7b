#pragma once

#include <deque>

#include "server/route.hpp"
#include "server/serve.hpp"
#include "server/served_model.hpp"

namespace troupe::server {

// All of a server's models, which share its workers.
class ServedModels {
 public:
  // Throws for settings that fit none of them.
  ServedModels(const std::vector<NamedModel>& files, const SessionOptions& session,
               const GeneratorOptions& engine, std::optional<int> concurrency);

  auto begin() { return models_.begin(); }
  auto end() { return models_.end(); }

  // Null if there are several.
  ServedModel* only() { return models_.size() == 1 ? &models_.front() : nullptr; }
  // As a request under /v1 names it, which it need not if there is only one. Throws otherwise.
  ServedModel& named(const std::optional<std::string>& name);
  // And the model that the path names, if any.
  std::pair<Route, ServedModel*> route_of(std::string_view path);
  std::vector<std::string> names() const;

  int most_turns();
  // Why one is not placed; nothing if all are.
  std::optional<std::string> obstacle();
  // The same, for one whose loader has given up.
  std::optional<std::string> fatal_obstacle();

 private:
  std::optional<std::string> obstacle_of(ServedModel& model);

  std::deque<ServedModel> models_;
};

}  // namespace troupe::server
