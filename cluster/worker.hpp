#pragma once

#include <condition_variable>
#include <filesystem>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/model_place.hpp"
#include "cluster/background_tasks.hpp"
#include "cluster/link.hpp"
#include "cluster/questions.hpp"
#include "cluster/survey_respondent.hpp"
#include "cluster/weight_intake.hpp"

namespace troupe::core {

struct WorkerOptions {
  int threads = 0;
  int64_t memory_bytes = usable_memory_bytes();  // what launchers may plan with
  std::filesystem::path cache = default_cache_folder();
  std::vector<ModelPlace> places;  // the only ones where it looks for copies of a model
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};
  int siblings = 0;  // as in message::Siblings
};

// Serves any number of launchers and models until it is destroyed.
class Worker {
 public:
  Worker(const OpenEndpoint& open, const WorkerOptions& options);
  ~Worker();

  std::string address() const { return endpoint_->address(); }
  size_t deployment_count();
  // Asks its launchers to do without it, and serves them until they do. It takes no new model.
  void drain();

 private:
  struct Deployment {
    std::shared_ptr<Link> link;
    std::shared_ptr<WeightIntake> intake;
    std::shared_future<void> preparation;  // ready when its latest background task has ended
    bool awaits_deploy = false;
    std::shared_ptr<Executor> executor;  // null until it is ready

    void add_to(WorkerReport& report) const;
  };

  // All on the endpoint's thread, with the lock held.
  void on_message(PeerId from, message::Message message);
  void take_offer(PeerId launcher, message::Topic topic, message::Offer offer);
  void take_deploy(PeerId launcher, message::Topic topic, message::Deploy deploy);
  void take_fetch(PeerId asker, message::Topic topic, message::Fetch fetch);
  void refuse(PeerId asker, message::Topic topic, const char* reason);
  static void serve(Executor& executor, message::Body body);
  WorkerReport report_for(PeerId launcher);
  const std::shared_ptr<Recorder>& recorder_for(PeerId launcher);
  void on_lost(PeerId peer, const std::string& reason);
  void retire(message::Topic topic);
  void prepare_in_background(message::Topic topic, std::function<void()> task);
  Deployment& still_there(message::Topic topic, const std::shared_ptr<Link>& link);

  // In the background, since they wait for peers, and read and derive weights.
  message::Surveyed survey(const message::Survey& question);
  void wait_for_retired_preparations();
  void consider(message::Topic topic, const Deployment& deployment, message::Offer offer);
  void load(message::Topic topic, const Deployment& deployment, const message::Deploy& deploy);

  const WorkerOptions options_;
  WeightStore store_;
  Questions questions_;
  SurveyRespondent respondent_{options_.memory_bytes};

  std::mutex mutex_;
  std::condition_variable retired_;
  bool is_leaving_ = false;
  bool stopping_ = false;
  std::map<message::Topic, Deployment> deployments_;
  std::vector<std::shared_future<void>> retired_preparations_;
  std::map<PeerId, WorkerReport> retired_counts_;  // these two by launcher
  std::map<PeerId, std::shared_ptr<Recorder>> recorders_;
  BackgroundTasks background_;
  std::optional<ActorSystem> actor_system_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace troupe::core
