#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "launcher/worker_pool.hpp"

namespace troupe::core {

class SharedWorkers;

// A model's place beside others on the same workers. By default it is alone.
struct Tenancy {
  std::shared_ptr<SharedWorkers> workers;
  double own_bytes = 0;  // of weights
  double all_bytes = 0;
  double part_of_rest = 1;  // of the memory that all those weights leave

  // The part of each worker's memory that it may plan with, if they have so much in all. It follows
  // from no other model's plan, so models may be placed in any order, and at once.
  double part_of(double memory_bytes) const;
};

struct LaunchOptions {
  // With neither of these, the plan runs in this process.
  int local_workers = 0;
  std::vector<std::string> workers;  // each name may stand for several
  ListWorkers workers_now;           // if more may be named later
  OpenEndpoint network = on_bus(std::nullopt, {});
  ClusterProfile on_paper;  // what a cluster file says of those workers, if there is one
  Tenancy tenancy;

  int threads = 0;
  Placement placement;
  InputShapes shapes;  // to plan for; by default, the first request's
  // To plan for in turn, for as long as the workers' memory is too small.
  std::vector<InputShapes> smaller_shapes;
  InputShapes prompt_shapes;       // of a decoder: those that differ while it reads a prompt
  bool sends_only_tokens = false;  // between the launcher and its workers
  bool rewrites = true;
  std::string weights;  // as in AnalysisOptions
  std::filesystem::path cache;
  std::string program = "troupe";  // which local workers are started as
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
  OnProgress on_progress;
  bool trace = false;
  std::optional<uint64_t> seed;  // of the random operators that have none

  int32_t worker_count() const;
  // Of the local or the running workers; none in one process.
  std::vector<std::string> addresses() const;
  ListWorkers names() const;
};

}  // namespace troupe::core
