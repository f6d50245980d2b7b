#include "cluster/weight_pages.hpp"
#include "cluster/weight_store.hpp"
#include "codec/plan_codec.hpp"
#include "launcher/survey.hpp"
#include "launcher/worker_pool.hpp"

namespace troupe::core {
namespace {

class RemoteDeployment final : public Deployment {
 public:
  RemoteDeployment(Membership& membership, const std::vector<std::string>& addresses,
                   std::shared_ptr<Listener> listener)
      : membership_(membership), addresses_(addresses) {
    for (const std::string& address : addresses) members_.push_back(membership.member(address));
    membership.subscribe(topic_, members_, std::move(listener));
  }

  ~RemoteDeployment() override {
    tell_all(message::Retire{});
    membership_.unsubscribe(topic_);
  }

  // Each worker gets its plan, and then the weights that it lacks for that, all at once.
  void install(const Plan& plan, const Wiring& wiring, WeightStore& store,
               const OnProgress& on_progress) {
    std::vector<EncodedPlan> parts(members_.size());
    std::vector<message::Wanted> wanted(members_.size());
    in_parallel(members_.size(), [&](size_t worker) {
      parts[worker] = encode_plan(plan, wiring, worker);
      wanted[worker] = offer(worker, parts[worker], store);
    });
    int64_t total = 0;
    for (size_t worker = 0; worker < parts.size(); ++worker)
      for (const uint32_t weight : wanted[worker].weights)
        total += parts[worker].offered[weight].byte_size();

    std::mutex progress;
    int64_t sent = 0;
    in_parallel(members_.size(), [&](size_t worker) {
      for (const uint32_t weight : wanted[worker].weights) {
        upload(worker, weight, parts[worker].offered[weight], [&](int64_t bytes) {
          const std::scoped_lock lock(progress);
          if (on_progress) on_progress(sent += bytes, total);
        });
      }
      ask<message::Ready>(worker, message::Deploy{static_cast<WorkerId>(worker), addresses_,
                                                  Membership::incarnations_of(members_)});
    });
    membership_.expect_unbroken(topic_);
  }

  void send(WorkerId to, std::vector<Packet> packets, Help) override {
    tell(to, message::Packets{std::move(packets)});
  }
  void taken(WorkerId to, RequestId request, int64_t index) override {
    tell(to, message::Taken{request, index});
  }
  void cancel(const LiveRequests& requests) override { tell_all(message::Cancel{requests}); }

 private:
  message::Wanted offer(size_t worker, const EncodedPlan& part, WeightStore& store) {
    message::Offer offer = {.plan = part.bytes};
    for (const WeightPart& weight : part.offered)
      offer.weights.push_back({store.hash_of(weight), weight.whole.type(), weight.shape()});
    auto wanted = ask<message::Wanted>(worker, std::move(offer));
    for (const uint32_t weight : wanted.weights)
      if (weight >= part.offered.size())
        throw ClusterError("worker {} wants a weight that was not offered", addresses_[worker]);
    return wanted;
  }

  void upload(size_t worker, uint32_t number, const WeightPart& weight,
              FunctionRef<void(int64_t)> on_sent) {
    for (size_t start = 0; start < weight.byte_size(); start += message::Encoded::kPieceBytes) {
      membership_.wait_for_room(members_[worker]);
      membership_.expect_unbroken(topic_);
      const message::Chunk chunk{number, chunk_of(weight, start, message::Encoded::kPieceBytes)};
      tell(worker, chunk);
      on_sent(chunk.bytes.size());
    }
  }

  template <class Answer>
  Answer ask(size_t worker, message::Body question) {
    return membership_.ask<Answer>(members_[worker], {topic_, std::move(question)});
  }
  void tell(size_t worker, message::Body body) {
    membership_.tell(members_[worker], {topic_, std::move(body)});
  }
  void tell_all(const message::Body& body) {
    for (size_t worker = 0; worker < members_.size(); ++worker) tell(worker, body);
  }

  Membership& membership_;
  const std::vector<std::string> addresses_;
  const message::Topic topic_ = Questions::new_topic();
  std::vector<Membership::Member> members_;
};

class RemotePool final : public WorkerPool {
 public:
  RemotePool(const OpenEndpoint& open, std::vector<std::string> addresses, WeightStore& store,
             OnProgress on_progress)
      : store_(store),
        on_progress_(std::move(on_progress)),
        membership_(open, std::move(addresses)) {}

  std::vector<std::string> addresses() const override { return membership_.addresses(); }
  int64_t messages_received() const override { return membership_.messages_received(); }

  std::vector<WorkerReport> reports() override {
    std::vector<WorkerReport> reports(membership_.addresses().size());
    in_parallel(reports.size(), [&](size_t i) {
      try {
        reports[i] = membership_.ask<WorkerReport>(membership_.member(membership_.addresses()[i]),
                                                   {Questions::new_topic(), message::AskReport{}});
      } catch (const Error&) {
        reports[i] = {};
      }
    });
    return reports;
  }

  Recorder& recorder() override { return membership_.recorder(); }
  Recording take_recording(size_t worker, const RecordingTerms& terms) override {
    return membership_.ask<Recording>(membership_.member(membership_.addresses()[worker]),
                                      {recording_topic_, terms});
  }

  AvailableWorkers survey(bool measure) override {
    AvailableWorkers available = survey_workers(membership_, measure, !has_surveyed_);
    has_surveyed_ = true;
    std::vector<std::string> lost;
    has_left_some_out_ = available.profile.addresses.size() < membership_.present(lost).size();
    return available;
  }

  bool recall() override { return membership_.reconnect() || has_left_some_out_; }

  std::unique_ptr<Deployment> deploy(std::shared_ptr<const Plan> plan, const Wiring& wiring,
                                     const std::vector<std::string>& members,
                                     std::shared_ptr<Listener> listener) override {
    auto deployment = std::make_unique<RemoteDeployment>(membership_, members, std::move(listener));
    deployment->install(*plan, wiring, store_, on_progress_);
    return deployment;
  }

 private:
  WeightStore& store_;
  OnProgress on_progress_;
  // Drawn once, since that takes long enough to spoil a reading of a worker's clock.
  const message::Topic recording_topic_ = Questions::new_topic();
  std::atomic<bool> has_surveyed_ = false;
  std::atomic<bool> has_left_some_out_ = false;
  Membership membership_;
};

}  // namespace

std::unique_ptr<WorkerPool> remote_pool(const OpenEndpoint& open,
                                        std::vector<std::string> addresses, WeightStore& store,
                                        OnProgress on_progress) {
  return std::make_unique<RemotePool>(open, std::move(addresses), store, std::move(on_progress));
}

}  // namespace troupe::core
