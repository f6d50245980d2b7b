#include "cluster/worker.hpp"

#include "cluster/hosting.hpp"
#include "codec/plan_codec.hpp"

namespace troupe::core {

Worker::Worker(const WorkerOptions& options) : store_(options.cache), scheduler_(options.threads) {
  const std::scoped_lock starting(mutex_);
  bus_.emplace(Bus::Handlers{[this](PeerId from, const Frames& frames) {
                               message::Message message = open_frames(frames);
                               const std::scoped_lock lock(mutex_);
                               if (!stopping_) on_message(from, std::move(message));
                             },
                             [this](PeerId peer, const std::string& reason) {
                               const std::scoped_lock lock(mutex_);
                               if (!stopping_) on_lost(peer, reason);
                             }},
               options.listen);
  address_ = bus_->address();
}

// Tasks send on the bus, so it goes last.
Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    while (!deployments_.empty()) retire(deployments_.begin()->first);
  }
  loads_.clear();
  scheduler_.reset();
  bus_.reset();
}

void Worker::on_message(PeerId from, message::Message message) {
  const message::DeploymentId id = message.deployment;
  if (std::holds_alternative<message::Offer>(message.body))
    deployments_.try_emplace(id, std::make_shared<Link>(*bus_, id, from), WeightIntake(store_));
  const auto found = deployments_.find(id);
  if (found == deployments_.end()) return;
  Deployment& deployment = found->second;
  if (from != deployment.link->launcher() && !std::holds_alternative<message::Tokens>(message.body))
    return;

  if (std::holds_alternative<message::Retire>(message.body)) return retire(id);
  if (deployment.host) return serve(deployment, std::move(message.body));
  try {
    prepare(deployment, id, std::move(message.body));
  } catch (const Error& error) {
    deployment.link->fail(message::Failure::kWholeDeployment, error);
    retire(id);
  }
}

void Worker::prepare(Deployment& deployment, message::DeploymentId id, message::Body body) {
  if (auto* offer = std::get_if<message::Offer>(&body)) {
    deployment.link->tell_launcher(deployment.intake.consider(std::move(*offer)));
  } else if (const auto* chunk = std::get_if<message::Chunk>(&body)) {
    deployment.intake.take(*chunk);
  } else if (const auto* deploy = std::get_if<message::Deploy>(&body)) {
    loads_.remove_if([](const std::future<void>& load) {
      return load.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    // The future would keep the arguments, and so the weights, for as long as it is listed.
    loads_.push_back(
        std::async(std::launch::async, [this, id, link = deployment.link, deploy = *deploy,
                                        weights = deployment.intake.finish()]() mutable {
          load(id, std::exchange(link, {}), std::exchange(deploy, {}), std::exchange(weights, {}));
        }));
  }
}

void Worker::serve(Deployment& deployment, message::Body body) {
  Host& host = *deployment.host;
  if (auto* tokens = std::get_if<message::Tokens>(&body)) {
    if (!tokens->refusal) return host.deliver(std::move(tokens->tokens));
    for (const Token& token : tokens->tokens)
      host.fail(token.tag.request, LimitError("{}", *tokens->refusal));
  } else if (auto* cancel = std::get_if<message::Cancel>(&body)) {
    host.purge(std::move(cancel->requests));
  } else if (const auto* taken = std::get_if<message::Taken>(&body)) {
    host.taken(taken->request, taken->index);
  } else if (std::holds_alternative<message::AskReport>(body)) {
    WorkerReport report = report_of(host);
    deployment.link->add_counts(report);
    report.weight_bytes_received = deployment.intake.bytes_received();
    deployment.link->tell_launcher(report);
  }
}

void Worker::on_lost(PeerId peer, const std::string& reason) {
  std::vector<message::DeploymentId> orphans;
  for (auto& [id, deployment] : deployments_) {
    if (deployment.link->launcher() == peer) orphans.push_back(id);
    if (const std::string* address = deployment.host ? deployment.link->address_of(peer) : nullptr)
      deployment.link->fail(message::Failure::kWholeDeployment,
                            ClusterError("lost worker {}: {}", *address, reason));
  }
  for (message::DeploymentId id : orphans) retire(id);
}

void Worker::retire(message::DeploymentId id) {
  if (const std::shared_ptr<Host>& host = deployments_.at(id).host) host->stop();
  deployments_.erase(id);
}

void Worker::load(message::DeploymentId id, const std::shared_ptr<Link>& link,
                  const message::Deploy& deploy, const std::vector<Tensor>& weights) {
  try {
    const auto plan = std::make_shared<const Plan>(decode_plan(deploy.plan.bytes(), weights));
    if (plan->worker_count != std::ssize(deploy.addresses) || deploy.worker < 0 ||
        deploy.worker >= plan->worker_count)
      throw ClusterError("the plan is for other workers");
    link->connect(deploy.addresses, wire(*plan), deploy.worker);
    std::shared_ptr<Host> host =
        start_host(*scheduler_, store_, plan, deploy.worker, link, deploy.addresses[deploy.worker]);
    const std::scoped_lock lock(mutex_);
    if (!deployments_.contains(id)) return;
    deployments_.at(id).host = std::move(host);
    link->tell_launcher(message::Ready{});
  } catch (const Error& error) {
    link->fail(message::Failure::kWholeDeployment, error);
  } catch (const std::exception& error) {
    link->fail(message::Failure::kWholeDeployment, ClusterError("{}", error.what()));
  }
}

}  // namespace troupe::core
