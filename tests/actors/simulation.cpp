#include "tests/actors/simulation.hpp"

#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "graph/validate.hpp"
#include "placement/partition.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {

class Simulation::WorkerOutbox final : public Outbox {
 public:
  WorkerOutbox(Simulation& simulation, std::shared_ptr<const Plan> plan, WorkerId worker)
      : worker_program(std::move(plan), worker,
                       [](std::span<const std::shared_ptr<const Weight>> weights) {
                         std::vector<Tensor> tensors;
                         for (const auto& weight : weights) tensors.push_back(tensor_of(*weight));
                         return tensors;
                       }),
        simulation_(simulation) {}

  void send(Packet packet) override {
    simulation_.post(worker_program.worker(), std::move(packet));
  }
  // A small allowance makes stages yield, as they do on the bus's thread.
  void run_soon(Work work) override { later(std::move(work), 1000); }
  void run_in_pool(Work work) override { later(std::move(work), 1e18); }
  int threads() const override { return 2; }
  void emit(RequestId, int64_t, Value, std::function<void()> taken) override {
    simulation_.events_.push_back(std::move(taken));
  }
  bool is_over(RequestId request) const override { return simulation_.live_.is_over(request); }
  void count(const Tally& tally) override { simulation_.kernels_run += tally.kernels; }

  void fail(RequestId request, const Error& error) override {
    std::optional<std::string>& failure = simulation_.requests_.at(request).failure;
    if (!failure) failure = error.what();
    simulation_.events_.emplace_back([this, request] { simulation_.cancel(request); });
  }

  const WorkerProgram worker_program;

 private:
  void later(Work work, double allowance) {
    simulation_.events_.emplace_back([work = std::move(work), allowance] { work(allowance); });
  }

  Simulation& simulation_;
};

Simulation::Simulation(const Program& imported, const Scatter& scatter)
    : random_(scatter.delivery_seed) {
  Analysis analysis = analyse(imported, {.rewrites = scatter.rewrites});
  const Estimator estimator(analysis.program, {});
  const std::shared_ptr<const Plan> plan =
      partition(std::move(analysis.program), estimator,
                ClusterProfile::assumed(std::vector<std::string>(scatter.workers)),
                Placement::parse(scatter.placement).value())
          .replicas.at(0)
          .plan;
  validate(*plan);
  for (WorkerId worker = 0; worker < plan->worker_count; ++worker)
    workers_.push_back(std::make_shared<WorkerOutbox>(*this, plan, worker));
  for (UnitId id = 0; id < std::ssize(wiring().units); ++id)
    actors_.push_back(make_actor(workers_[wiring().worker_of(id)]->worker_program, id));
}

Simulation::~Simulation() = default;

const Wiring& Simulation::wiring() const {
  return workers_[0]->worker_program.wiring();
}

RequestId Simulation::submit(const std::vector<Value>& inputs) {
  const Tag tag{requests_.size() + 1};
  const size_t output_count = wiring().sites[kLauncherSite].results.size();
  requests_[tag.request] = {std::vector<Value>(output_count), output_count + 1};
  const FunctionWiring& entry = wiring().functions[Program::kEntry];
  const auto send = [&](Packet packet) { post(kLauncher, std::move(packet)); };
  send_continuation(entry, tag, {tag, kLauncherSite, 0, kForkBudget}, send);
  for (size_t i = 0; i < inputs.size(); ++i)
    for (const Slot& slot : entry.parameters[i]) send({tag, slot, inputs[i]});
  return tag.request;
}

void Simulation::post(WorkerId from, Packet packet) {
  const WorkerId to = wiring().worker_of(packet.to.unit);
  if (from != to) {
    EXPECT_FALSE(packet.value.is_closure()) << "a closure left its worker";
    if (from != kLauncher && to != kLauncher) bytes_between_workers += byte_size(packet.value);
  }
  if (on_send) on_send(packet);
  events_.emplace_back(
      [this, packet = std::move(packet)]() mutable { deliver(std::move(packet)); });
}

void Simulation::deliver(Packet packet) {
  if (live_.is_over(packet.tag.request)) return;
  const UnitId unit = packet.to.unit;
  if (unit != kLauncherUnit)
    return actors_[unit]->on(std::move(packet), *workers_[wiring().worker_of(unit)]);
  ++packets_to_launcher;
  Request& request = requests_.at(packet.tag.request);
  if (packet.to.index > 0) request.outputs[packet.to.index - 1] = std::move(packet.value);
  EXPECT_GT(request.missing--, 0);
  if (packet.to.index == kDoneSlot && requests_.size() == 1) {
    EXPECT_EQ(pending(), 0) << "done came before every actor had fired";
  }
}

void Simulation::settle(int64_t most_steps) {
  for (int64_t step = 0; step < most_steps && !events_.empty(); ++step) {
    most_in_flight = std::max(most_in_flight, events_.size() + pending());
    std::swap(events_[random_() % events_.size()], events_.back());
    const std::function<void()> event = std::move(events_.back());
    events_.pop_back();
    event();
  }
}

void Simulation::cancel(RequestId request) {
  LiveRequests next{requests_.size()};
  for (const auto& [id, other] : requests_)
    if (id != request && !live_.is_over(id)) next.live.push_back(id);
  live_ = std::move(next);
  for (const std::unique_ptr<Actor>& actor : actors_) actor->purge(live_);
}

size_t Simulation::pending() const {
  size_t count = 0;
  for (const std::unique_ptr<Actor>& actor : actors_) count += actor->pending();
  return count;
}

std::string Simulation::outcome(RequestId request) const {
  const Request& found = requests_.at(request);
  return found.failure.value_or(found.missing == 0 ? show(found.outputs) : "unanswered");
}

std::string Simulation::run(const std::vector<Value>& inputs) {
  const RequestId request = submit(inputs);
  settle();
  EXPECT_EQ(pending(), 0);
  return outcome(request);
}

}  // namespace troupe::core
