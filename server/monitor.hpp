#pragma once

#include <future>
#include <mutex>

#include "server/served_models.hpp"

namespace troupe::server {

// Shows the models and their workers, to Prometheus and to the page. Safe from many threads.
class Monitor {
 public:
  explicit Monitor(ServedModels& models) : models_(models) {}

  // For requests that name no model, where there are several.
  Metrics& unnamed() { return unnamed_; }

  std::string metrics(bool is_closed);
  Json status();

 private:
  using Reports = std::vector<Report>;  // one for each model

  Reports latest_reports();

  ServedModels& models_;
  Metrics unnamed_{""};
  std::mutex mutex_;
  Reports reports_;
  Clock::time_point asked_;
  std::shared_future<void> asking_;
};

}  // namespace troupe::server
