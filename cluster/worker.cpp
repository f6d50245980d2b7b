#include "cluster/worker.hpp"

#include "cluster/fetch_weights.hpp"
#include "cluster/own_copies.hpp"
#include "cluster/start_executor.hpp"
#include "cluster/traced_messages.hpp"
#include "codec/plan_codec.hpp"

namespace troupe::core {
namespace {

constexpr size_t kMostWorkers = 1024;
constexpr std::chrono::seconds kPatienceForRetired{5};

// For a Survey or a Deploy.
template <class Body>
void expect_place_in(const Body& body) {
  const size_t count = body.addresses.size();
  if (body.worker < 0 || std::cmp_greater_equal(body.worker, count) || count > kMostWorkers)
    throw ClusterError("a cluster has at most {} workers, and this one among them", kMostWorkers);
  if (body.incarnations.size() != count)
    throw ClusterError("the launcher did not say which worker each address means");
  Bus::make_room_for_peers(count);
}

}  // namespace

Worker::Worker(const OpenEndpoint& open, const WorkerOptions& options)
    : options_(options), store_(options.cache), actor_system_(options.threads) {
  const std::scoped_lock starting(mutex_);
  endpoint_ = open({[this](PeerId from, message::Message message) {
                      if (questions_.take_answer(from, message)) return;
                      const std::scoped_lock lock(mutex_);
                      if (!stopping_) on_message(from, std::move(message));
                    },
                    [this](PeerId peer, const std::string& reason) {
                      questions_.on_lost(peer, reason);
                      const std::scoped_lock lock(mutex_);
                      if (!stopping_) on_lost(peer, reason);
                    }});
}

// Tasks send on the endpoint, so it goes last.
Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    while (!deployments_.empty()) retire(deployments_.begin()->first);
  }
  questions_.close();
  background_.close();
  actor_system_.reset();
  endpoint_.reset();
}

size_t Worker::deployment_count() {
  const std::scoped_lock lock(mutex_);
  return deployments_.size();
}

void Worker::drain() {
  std::unique_lock lock(mutex_);
  is_leaving_ = true;
  for (const auto& [topic, deployment] : deployments_)
    endpoint_->send(deployment.link->launcher(), {0, message::Leaving{}});
  retired_.wait(lock, [&] { return deployments_.empty(); });
}

void Worker::on_message(PeerId from, message::Message message) {
  const message::Topic topic = message.topic;
  const auto answer = [this, from, topic](message::Body body) {
    endpoint_->send(from, {topic, std::move(body)});
  };
  if (std::holds_alternative<message::Probe>(message.body)) return answer(message::Ready{});
  if (std::holds_alternative<message::AskReport>(message.body)) return answer(report_for(from));
  if (std::holds_alternative<message::AskSiblings>(message.body))
    return answer(message::Siblings{static_cast<uint8_t>(options_.siblings)});
  if (const auto* terms = std::get_if<RecordingTerms>(&message.body))
    return answer(recorder_for(from)->take(*terms));
  if (const auto* question = std::get_if<message::Survey>(&message.body))
    return background_.start(*endpoint_, from, topic,
                             [this, answer, question = *question] { answer(survey(question)); });
  if (auto* offer = std::get_if<message::Offer>(&message.body))
    return take_offer(from, topic, std::move(*offer));
  if (auto* deploy = std::get_if<message::Deploy>(&message.body))
    return take_deploy(from, topic, std::move(*deploy));
  if (auto* fetch = std::get_if<message::Fetch>(&message.body))
    return take_fetch(from, topic, std::move(*fetch));

  const auto found = deployments_.find(topic);
  if (found == deployments_.end()) return;
  const Deployment& deployment = found->second;
  if (from != deployment.link->launcher() &&
      !std::holds_alternative<message::Packets>(message.body))
    return;
  const TraceSpan receipt = trace_receipt(*recorder_for(deployment.link->launcher()), message);
  if (std::holds_alternative<message::Retire>(message.body)) return retire(topic);
  if (deployment.executor) serve(*deployment.executor, std::move(message.body));
}

void Worker::take_offer(PeerId launcher, message::Topic topic, message::Offer offer) {
  if (is_leaving_) {
    endpoint_->send(launcher, {0, message::Leaving{}});
    return refuse(launcher, topic, "it is stopping");
  }
  if (deployments_.contains(topic)) return refuse(launcher, topic, "it has that deployment");
  const auto tell_progress = [this, launcher, topic](message::Progress progress) {
    endpoint_->send(launcher, {topic, progress});
  };
  const Deployment& deployment = deployments_[topic] = {
      std::make_shared<Link>(*endpoint_, topic, launcher, recorder_for(launcher)),
      std::make_shared<WeightIntake>(store_, tell_progress)};
  prepare_in_background(topic, [this, topic, deployment, offer = std::move(offer)]() mutable {
    consider(topic, deployment, std::move(offer));
  });
}

void Worker::take_deploy(PeerId launcher, message::Topic topic, message::Deploy deploy) {
  const auto found = deployments_.find(topic);
  if (found == deployments_.end() || found->second.link->launcher() != launcher ||
      !std::exchange(found->second.awaits_deploy, false))
    return refuse(launcher, topic, "it awaits no such deployment");
  prepare_in_background(topic, [this, topic, deployment = found->second,
                                deploy = std::move(deploy)] { load(topic, deployment, deploy); });
}

void Worker::take_fetch(PeerId asker, message::Topic topic, message::Fetch fetch) {
  const auto found = deployments_.find(fetch.deployment);
  if (found == deployments_.end()) return refuse(asker, topic, "it has no such deployment");
  background_.start(*endpoint_, asker, topic,
                    [this, asker, topic, intake = found->second.intake, fetch = std::move(fetch)] {
                      endpoint_->send(asker, {topic, intake->hand_on(fetch)});
                    });
}

void Worker::refuse(PeerId asker, message::Topic topic, const char* reason) {
  endpoint_->send(asker, {topic, message::Failure{message::Failure::kWholeDeployment,
                                                  ErrorKind::kCluster, reason}});
}

void Worker::serve(Executor& executor, message::Body body) {
  if (auto* packets = std::get_if<message::Packets>(&body)) {
    if (!packets->refusal) return executor.deliver(std::move(packets->packets));
    for (const Packet& packet : packets->packets)
      executor.fail(packet.tag.request, LimitError("{}", *packets->refusal));
  } else if (auto* cancel = std::get_if<message::Cancel>(&body)) {
    executor.purge(std::move(cancel->requests));
  } else if (const auto* taken = std::get_if<message::Taken>(&body)) {
    executor.taken(taken->request, taken->index);
  }
}

void Worker::Deployment::add_to(WorkerReport& report) const {
  add_to_report(report, executor.get());
  link->add_counts(report);
  report.weight_bytes_received += intake->bytes_received();
}

WorkerReport Worker::report_for(PeerId launcher) {
  WorkerReport report = retired_counts_[launcher];
  report.weight_bytes = 0;
  report.pending_activations = 0;
  set_process_figures(report, *actor_system_, options_.memory_bytes);
  for (const auto& [topic, deployment] : deployments_)
    if (deployment.link->launcher() == launcher) deployment.add_to(report);
  return report;
}

const std::shared_ptr<Recorder>& Worker::recorder_for(PeerId launcher) {
  std::shared_ptr<Recorder>& recorder = recorders_[launcher];
  if (!recorder) recorder = std::make_shared<Recorder>();
  return recorder;
}

void Worker::on_lost(PeerId peer, const std::string& reason) {
  std::vector<message::Topic> orphans;
  for (auto& [topic, deployment] : deployments_) {
    if (deployment.link->launcher() == peer) orphans.push_back(topic);
    if (const std::optional<std::string> address = deployment.link->address_of(peer))
      deployment.link->fail(message::Failure::kWholeDeployment,
                            ClusterError("lost its link to worker {}: {}", *address, reason));
  }
  for (const message::Topic topic : orphans) retire(topic);
  retired_counts_.erase(peer);
  recorders_.erase(peer);
}

void Worker::retire(message::Topic topic) {
  const auto retired = deployments_.extract(topic);
  const Deployment& deployment = retired.mapped();
  if (deployment.executor) deployment.executor->stop();
  deployment.intake->abandon();
  std::erase_if(retired_preparations_, [](const std::shared_future<void>& preparation) {
    return preparation.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  retired_preparations_.push_back(deployment.preparation);
  deployment.add_to(retired_counts_[deployment.link->launcher()]);
  retired_.notify_all();
}

// If the task fails, other workers must not wait for this one's weights.
void Worker::prepare_in_background(message::Topic topic, std::function<void()> task) {
  Deployment& deployment = deployments_.at(topic);
  const auto kept_until_the_end = std::make_shared<std::promise<void>>();
  deployment.preparation = kept_until_the_end->get_future();
  background_.start(*endpoint_, deployment.link->launcher(), topic,
                    [kept_until_the_end, intake = deployment.intake, task = std::move(task)] {
                      try {
                        task();
                      } catch (...) {
                        intake->abandon();
                        throw;
                      }
                    });
}

Worker::Deployment& Worker::still_there(message::Topic topic, const std::shared_ptr<Link>& link) {
  const auto found = deployments_.find(topic);
  if (found == deployments_.end() || found->second.link != link)
    throw ClusterError("the deployment was given up");
  return found->second;
}

message::Surveyed Worker::survey(const message::Survey& question) {
  expect_place_in(question);
  return respondent_.answer(question, *endpoint_, questions_, actor_system_->pool());
}

// Until they have ended, they hold the half-written weights that a new deployment would go on with.
void Worker::wait_for_retired_preparations() {
  const auto deadline = std::chrono::steady_clock::now() + kPatienceForRetired;
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_future<void>> preparations = retired_preparations_;
  lock.unlock();
  for (const std::shared_future<void>& preparation : preparations) preparation.wait_until(deadline);
}

void Worker::consider(message::Topic topic, const Deployment& deployment, message::Offer offer) {
  wait_for_retired_preparations();
  deployment.intake->consider(std::move(offer));
  read_own_copies(*deployment.intake, options_.places, options_.on_warning);
  message::Wanted wanted;
  for (const WeightIntake::Parcel& parcel : deployment.intake->lacking())
    std::ranges::copy(parcel.weights, std::back_inserter(wanted.weights));
  const std::scoped_lock lock(mutex_);
  still_there(topic, deployment.link).awaits_deploy = true;
  deployment.link->tell_launcher(std::move(wanted));
}

void Worker::load(message::Topic topic, const Deployment& deployment,
                  const message::Deploy& deploy) {
  const std::shared_ptr<Link>& link = deployment.link;
  expect_place_in(deploy);
  fetch_weights(*deployment.intake, {*endpoint_, questions_, link->launcher(), deploy});
  const WeightIntake::Delivery delivery = deployment.intake->finish();
  const auto plan =
      std::make_shared<const Plan>(decode_plan(delivery.plan.bytes(), delivery.offered));
  if (plan->worker_count != std::ssize(deploy.addresses))
    throw ClusterError("the plan is for other workers");
  link->connect(deploy, wire(*plan));
  std::shared_ptr<Executor> executor = start_executor(*actor_system_, store_, plan, deploy.worker,
                                                      link, deploy.addresses[deploy.worker]);
  const std::scoped_lock lock(mutex_);
  still_there(topic, link).executor = std::move(executor);
  link->tell_launcher(message::Ready{});
}

}  // namespace troupe::core
