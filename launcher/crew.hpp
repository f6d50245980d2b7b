#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/worker_report.hpp"
#include "graph/wiring.hpp"

namespace troupe::core {

// What workers tell the launcher about one deployment. Called from any thread; must not block.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_tokens(std::vector<Token> tokens) = 0;
  virtual void on_failure(RequestId request, const Error& error) = 0;
  virtual void on_emit(WorkerId from, RequestId request, int64_t index, Value value) = 0;
  // No request can succeed any more.
  virtual void on_broken(const Error& error) = 0;
};

// A plan at work. Destroying it frees all that the workers hold for it.
class Deployment {
 public:
  virtual ~Deployment() = default;

  // With `may_help`, the caller is idle, and its thread may run small stages itself.
  virtual void send(WorkerId to, std::vector<Token> tokens, bool may_help) = 0;
  virtual void taken(WorkerId to, RequestId request, int64_t index) = 0;
  virtual void cancel(const LiveRequests& requests) = 0;
  virtual std::vector<WorkerReport> reports() = 0;
};

// The workers that a launcher has. It must outlive its deployments.
class Crew {
 public:
  virtual ~Crew() = default;

  virtual std::vector<std::string> addresses() const = 0;
  virtual int64_t messages_received() const = 0;
  // Returns once every worker is ready.
  virtual std::unique_ptr<Deployment> deploy(std::shared_ptr<const Plan> plan, const Wiring& wiring,
                                             std::shared_ptr<Listener> listener) = 0;
};

// One worker inside this process, and no bus.
std::unique_ptr<Crew> crew_in_process(int threads, const std::filesystem::path& cache);

// Running workers. Throws if one cannot be reached.
std::unique_ptr<Crew> crew_on_bus(std::vector<std::string> addresses,
                                  const std::filesystem::path& cache);

}  // namespace troupe::core
