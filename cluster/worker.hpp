#pragma once

#include <filesystem>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cluster/link.hpp"
#include "cluster/weight_intake.hpp"

namespace troupe::core {

struct WorkerOptions {
  std::string listen;
  int threads = 0;
  std::filesystem::path cache = WeightStore::default_folder();
};

// Serves any number of launchers until it is destroyed. It never reads a model file.
class Worker {
 public:
  explicit Worker(const WorkerOptions& options);
  ~Worker();

  const std::string& address() const { return address_; }

 private:
  struct Deployment {
    std::shared_ptr<Link> link;
    WeightIntake intake;
    std::shared_ptr<Host> host;  // null until it is ready
  };

  // All on the bus's thread, with the lock held.
  void on_message(PeerId from, message::Message message);
  void prepare(Deployment& deployment, message::DeploymentId id, message::Body body);
  void serve(Deployment& deployment, message::Body body);
  void on_lost(PeerId peer, const std::string& reason);
  void retire(message::DeploymentId id);

  // On a thread of its own, since deriving weights and reaching peers take time.
  void load(message::DeploymentId id, const std::shared_ptr<Link>& link,
            const message::Deploy& deploy, const std::vector<Tensor>& weights);

  WeightStore store_;
  std::mutex mutex_;
  bool stopping_ = false;
  std::map<message::DeploymentId, Deployment> deployments_;
  std::list<std::future<void>> loads_;
  std::optional<Scheduler> scheduler_;
  std::optional<Bus> bus_;
  std::string address_;
};

}  // namespace troupe::core
