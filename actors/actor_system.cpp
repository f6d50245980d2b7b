#include "actors/actor_system.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/detail/thread_safe_actor_clock.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <caf/send.hpp>

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::core::Packet)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::shared_ptr<const troupe::core::LiveRequests>)

namespace troupe::core {
namespace {

// So that neither one actor nor one turn can starve the rest.
constexpr size_t kMessagesPerResume = 64;
constexpr int kJobsPerTurn = 512;

struct Turn {
  struct Batch {
    std::pair<const void*, WorkerId> key;
    ActorSystem::Flush flush;
    std::vector<Packet> packets;
  };

  const ActorSystem* actor_system;
  std::deque<Work> jobs;
  std::vector<Batch> batches;
};

thread_local Turn* current_turn = nullptr;

class UnitActor final : public caf::event_based_actor {
 public:
  UnitActor(caf::actor_config& config, ActorSystem::Handlers handlers)
      : event_based_actor(config), handlers_(std::move(handlers)) {}

  caf::behavior make_behavior() override {
    return {[this](Packet& packet) { handlers_.on_packet(std::move(packet)); },
            [this](const std::shared_ptr<const LiveRequests>& live) { handlers_.on_purge(*live); }};
  }

 private:
  ActorSystem::Handlers handlers_;
};

class CafMailbox final : public Mailbox {
 public:
  explicit CafMailbox(caf::actor actor) : actor_(std::move(actor)) {}

  void post(Packet packet) override { caf::anon_send(actor_, std::move(packet)); }
  void post(std::shared_ptr<const LiveRequests> requests) override {
    caf::anon_send(actor_, std::move(requests));
  }

 private:
  caf::actor actor_;
};

// Hands CAF's runnable actors to the ActorSystem.
class Coordinator final : public caf::scheduler::abstract_coordinator, caf::execution_unit {
 public:
  Coordinator(caf::actor_system& system, ActorSystem& actor_system)
      : abstract_coordinator(system), execution_unit(&system), actor_system_(actor_system) {}
  ~Coordinator() override { clock_.cancel_dispatch_loop(); }

  void enqueue(caf::resumable* actor) override {
    actor_system_.run_soon([this, actor](double) {
      if (actor->resume(this, kMessagesPerResume) == caf::resumable::resume_later)
        enqueue(actor);
      else
        intrusive_ptr_release(actor);
    });
  }
  void exec_later(caf::resumable* actor) override { enqueue(actor); }
  caf::actor_clock& clock() noexcept override { return clock_; }
  void stop() override {
    stop_actors();
    on_stop();
  }

  std::function<void()> on_stop;

 private:
  ActorSystem& actor_system_;
  caf::detail::thread_safe_actor_clock clock_;
  // No actor uses a timeout, but each tells the clock of its end, and blocks if that queue is full.
  std::jthread timer_{[this] { clock_.run_dispatch_loop(); }};
};

}  // namespace

class ActorSystem::State {
 public:
  explicit State(int threads) : pool(threads) {}

  void wait_until_idle() const {
    while (unfinished != 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  ThreadPool pool;
  std::atomic<int64_t> unfinished{0};
  caf::actor_system_config config;
  std::optional<caf::actor_system> system;
};

ActorSystem::ActorSystem(int threads) : state_(std::make_unique<State>(threads)) {
  state_->config.module_factories.emplace_back([this](caf::actor_system& system) {
    auto* coordinator = new Coordinator(system, *this);
    coordinator->on_stop = [this] { state_->wait_until_idle(); };
    return coordinator;
  });
  take_turn([&] { state_->system.emplace(state_->config); });
}

ActorSystem::~ActorSystem() {
  state_->wait_until_idle();
  state_->system.reset();
}

ThreadPool& ActorSystem::pool() {
  return state_->pool;
}

std::unique_ptr<Mailbox> ActorSystem::spawn(Handlers handlers) {
  return std::make_unique<CafMailbox>(
      state_->system->spawn<UnitActor, caf::lazy_init>(std::move(handlers)));
}

void ActorSystem::take_turn(FunctionRef<void()> body, double allowance) {
  if (current_turn != nullptr && current_turn->actor_system == this) return body();
  struct Scope {
    Turn* outer;
    ~Scope() { current_turn = outer; }
  };
  Turn turn{this};
  {
    const Scope scope{std::exchange(current_turn, &turn)};
    body();
    const auto run_jobs = [&] {
      for (int done = 0; done < kJobsPerTurn && !turn.jobs.empty(); ++done) {
        const Work job = std::move(turn.jobs.front());
        turn.jobs.pop_front();
        job(allowance);
      }
    };
    if (allowance == kUnlimited)
      state_->pool.execute(run_jobs);
    else
      run_serially(run_jobs);
  }
  for (Turn::Batch& batch : turn.batches) batch.flush(std::move(batch.packets));
  if (!turn.jobs.empty())
    run_in_pool([this, jobs = std::move(turn.jobs)](double) mutable {
      for (Work& job : jobs) run_soon(std::move(job));
    });
}

void ActorSystem::run_in_pool(Work work) {
  ++state_->unfinished;
  state_->pool.enqueue([this, work = std::move(work)]() mutable {
    take_turn([&] { std::exchange(work, nullptr)(kUnlimited); });
    --state_->unfinished;
  });
}

void ActorSystem::run_soon(Work work) {
  if (current_turn != nullptr && current_turn->actor_system == this)
    current_turn->jobs.push_back(std::move(work));
  else
    run_in_pool(std::move(work));
}

void ActorSystem::batch(std::pair<const void*, WorkerId> key, Packet packet,
                        FunctionRef<Flush()> make_flush) {
  std::vector<Turn::Batch>& batches = current_turn->batches;
  auto found = std::ranges::find(batches, key, &Turn::Batch::key);
  if (found == batches.end()) found = batches.insert(found, {key, make_flush()});
  found->packets.push_back(std::move(packet));
}

}  // namespace troupe::core
