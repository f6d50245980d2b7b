#include <atomic>
#include <future>
#include <random>

#include "base/mapped_file.hpp"
#include "cluster/post.hpp"
#include "cluster/weight_store.hpp"
#include "codec/plan_codec.hpp"
#include "launcher/crew.hpp"
#include "launcher/replies.hpp"

namespace troupe::core {
namespace {

// Some bytes of a weight. Once they are sent, their pages leave this process.
Tensor chunk_of(const Tensor& weight, size_t start) {
  const std::span<const std::byte> bytes = weight.bytes().subspan(
      start, std::min(message::Encoded::kPieceBytes, weight.byte_size() - start));
  const std::shared_ptr<const void> owner(nullptr, [weight, bytes](const void*) {
    if (const auto* file = dynamic_cast<const MappedFile*>(weight.buffer().get()))
      file->drop_pages(bytes);
  });
  return {kUint8, {std::ssize(bytes)}, bytes.data(), Buffer::borrow(bytes, owner)};
}

// Where the bus's thread leaves what comes for one deployment.
struct Inbox {
  std::shared_ptr<Listener> listener;
  Replies replies;

  void break_off(const Error& error) {
    replies.break_off(error);
    listener->on_broken(error);
  }
};

class CrewOnBus final : public Crew {
 public:
  CrewOnBus(std::vector<std::string> addresses, const std::filesystem::path& cache)
      : addresses_(std::move(addresses)),
        store_(cache),
        bus_({[this](PeerId from, const Frames& frames) { on_message(from, open_frames(frames)); },
              [this](PeerId peer, const std::string& reason) { on_lost(peer, reason); }}) {
    peers_.resize(addresses_.size());
    for_each_worker([&](WorkerId worker) { peers_[worker] = bus_.connect(addresses_[worker]); });
    const std::scoped_lock lock(mutex_);
    for (WorkerId worker = 0; worker < std::ssize(peers_); ++worker)
      if (!workers_.try_emplace(peers_[worker], worker).second)
        throw InputError("worker {} is listed twice", addresses_[worker]);
  }

  std::vector<std::string> addresses() const override { return addresses_; }
  int64_t messages_received() const override { return messages_received_; }

  std::unique_ptr<Deployment> deploy(std::shared_ptr<const Plan> plan, const Wiring& wiring,
                                     std::shared_ptr<Listener> listener) override {
    auto deployment = std::make_unique<DeploymentOnBus>(*this, std::move(listener));
    for_each_worker(
        [&](WorkerId worker) { deployment->install(worker, encode_plan(*plan, wiring, worker)); });
    return deployment;
  }

 private:
  class DeploymentOnBus final : public Deployment {
   public:
    DeploymentOnBus(CrewOnBus& crew, std::shared_ptr<Listener> listener) : crew_(crew) {
      std::random_device device;
      id_ = std::uniform_int_distribution<message::DeploymentId>()(device);
      inbox_->listener = std::move(listener);
      const std::scoped_lock lock(crew_.mutex_);
      crew_.inboxes_[id_] = inbox_;
      for (const auto& [peer, reason] : crew_.losses_)
        if (crew_.workers_.contains(peer)) inbox_->break_off(crew_.loss_of(peer));
    }

    ~DeploymentOnBus() override {
      tell_all(message::Retire{});
      const std::scoped_lock lock(crew_.mutex_);
      crew_.inboxes_.erase(id_);
    }

    void install(WorkerId worker, const EncodedPlan& plan) {
      message::Offer offer;
      for (const Tensor& weight : plan.offered)
        offer.weights.push_back({crew_.store_.hash_of(weight), weight.type(), weight.shape()});
      tell(worker, std::move(offer));
      for (uint32_t wanted : inbox_->replies.await<message::Wanted>(worker).weights) {
        if (wanted >= plan.offered.size()) throw ClusterError("a worker wants an unknown weight");
        const Tensor& weight = plan.offered[wanted];
        for (size_t start = 0; start < weight.byte_size(); start += message::Encoded::kPieceBytes) {
          crew_.bus_.wait_for_room(crew_.peers_[worker]);
          inbox_->replies.throw_if_broken();
          tell(worker, message::Chunk{wanted, chunk_of(weight, start)});
        }
      }
      tell(worker, message::Deploy{worker, crew_.addresses_, plan.bytes});
      inbox_->replies.await<message::Ready>(worker);
    }

    void send(WorkerId to, std::vector<Token> tokens, bool) override {
      tell(to, message::Tokens{std::move(tokens)});
    }
    void taken(WorkerId to, RequestId request, int64_t index) override {
      tell(to, message::Taken{request, index});
    }
    void cancel(const LiveRequests& requests) override { tell_all(message::Cancel{requests}); }

    std::vector<WorkerReport> reports() override {
      tell_all(message::AskReport{});
      std::vector<WorkerReport> reports(crew_.peers_.size());
      for (WorkerId worker = 0; worker < std::ssize(reports); ++worker)
        reports[worker] = inbox_->replies.await<WorkerReport>(worker);
      return reports;
    }

   private:
    void tell(WorkerId to, message::Body body) {
      post(crew_.bus_, crew_.peers_[to], {id_, std::move(body)});
    }
    void tell_all(const message::Body& body) {
      for (WorkerId worker = 0; worker < std::ssize(crew_.peers_); ++worker) tell(worker, body);
    }

    CrewOnBus& crew_;
    message::DeploymentId id_;
    std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  };

  // All at once, since each mostly waits.
  void for_each_worker(FunctionRef<void(WorkerId)> body) const {
    std::vector<std::future<void>> tasks;
    tasks.reserve(addresses_.size());
    for (WorkerId worker = 0; worker < std::ssize(addresses_); ++worker)
      tasks.push_back(std::async(std::launch::async, body, worker));
    for (std::future<void>& task : tasks) task.get();
  }

  void on_message(PeerId from, message::Message message) {
    ++messages_received_;
    std::unique_lock lock(mutex_);
    if (!inboxes_.contains(message.deployment) || !workers_.contains(from)) return;
    const std::shared_ptr<Inbox> inbox = inboxes_.at(message.deployment);
    const WorkerId worker = workers_.at(from);
    lock.unlock();

    Listener& listener = *inbox->listener;
    if (auto* tokens = std::get_if<message::Tokens>(&message.body)) {
      if (!tokens->refusal) return listener.on_tokens(std::move(tokens->tokens));
      for (const Token& token : tokens->tokens)
        listener.on_failure(token.tag.request, LimitError("{}, in the launcher", *tokens->refusal));
    } else if (const auto* failure = std::get_if<message::Failure>(&message.body)) {
      if (failure->request != message::Failure::kWholeDeployment)
        return listener.on_failure(failure->request, Error(failure->kind, failure->text));
      inbox->break_off(Error(failure->kind, fmt::format("{} (reported by worker {})", failure->text,
                                                        addresses_[worker])));
    } else if (auto* emitted = std::get_if<message::Emitted>(&message.body)) {
      listener.on_emit(worker, emitted->request, emitted->index, std::move(emitted->value));
    } else {
      inbox->replies.add(worker, std::move(message.body));
    }
  }

  void on_lost(PeerId peer, const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    losses_[peer] = reason;
    if (!workers_.contains(peer)) return;
    for (const auto& [id, inbox] : inboxes_) inbox->break_off(loss_of(peer));
  }

  Error loss_of(PeerId peer) const {
    return ClusterError("lost worker {}: {}", addresses_[workers_.at(peer)], losses_.at(peer));
  }

  const std::vector<std::string> addresses_;
  WeightStore store_;  // only to remember the model file's hashes
  std::vector<PeerId> peers_;
  std::atomic<int64_t> messages_received_{0};

  std::mutex mutex_;
  std::map<PeerId, WorkerId> workers_;
  std::map<PeerId, std::string> losses_;
  std::map<message::DeploymentId, std::shared_ptr<Inbox>> inboxes_;
  Bus bus_;  // last, so that its handlers stop first
};

}  // namespace

std::unique_ptr<Crew> crew_on_bus(std::vector<std::string> addresses,
                                  const std::filesystem::path& cache) {
  return std::make_unique<CrewOnBus>(std::move(addresses), cache);
}

}  // namespace troupe::core
