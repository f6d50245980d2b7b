#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "analysis/analyse.hpp"
#include "launcher/inputs.hpp"
#include "launcher/local_workers.hpp"
#include "launcher/placement/partition.hpp"
#include "launcher/requests.hpp"

namespace troupe::core {

struct LaunchOptions {
  // With neither of these, the plan runs in this process.
  int local_workers = 0;
  std::vector<std::string> workers;

  int threads = 0;
  Placement placement;
  InputShapes shapes;  // to plan for; by default, the first request's
  bool rewrites = true;
  std::filesystem::path cache;     // by default, the weight store's
  std::string program = "troupe";  // which local workers are started as
  std::function<void(const std::string&)> on_warning;

  int32_t worker_count() const;
};

struct LaunchReport {
  int64_t messages_received = 0;
  std::vector<std::string> addresses;
  std::vector<WorkerReport> workers;
};

// Takes a program from import to answers: analyses it, starts or reaches workers, places it on
// them, and runs requests. Safe from many threads.
class Launcher {
 public:
  // What is wrong with the program is thrown before any worker starts.
  Launcher(std::shared_ptr<const Program> imported, LaunchOptions options);

  // Deploys for these inputs now, if that is not done yet, rather than in the first request.
  void prepare(NamedValues inputs);
  std::vector<Value> run(NamedValues inputs, const RequestOptions& options = {});

  LaunchReport report();
  // The arithmetic of a request with these inputs, with every function counted once.
  double estimated_operations(NamedValues inputs);

 private:
  struct Production {
    std::shared_ptr<Requests> requests;
    std::unique_ptr<Deployment> deployment;
    std::shared_ptr<const Plan> plan;
  };

  Production& production_for(const BoundInputs& inputs);
  Production& deploy(Analysis analysis, const InputShapes& shapes);

  const std::shared_ptr<const Program> imported_;
  LaunchOptions options_;
  std::optional<LocalWorkers> local_workers_;
  std::unique_ptr<Crew> crew_;

  std::mutex mutex_;
  bool shares_symbols_;
  std::optional<Analysis> undeployed_;
  std::array<std::optional<Production>, 2> productions_;  // by Analysis::shares_symbols
};

}  // namespace troupe::core
