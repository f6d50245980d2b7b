#include "cluster/questions.hpp"

#include <algorithm>
#include <future>

#include "base/random_id.hpp"
#include "base/stopwatch.hpp"

namespace troupe::core {

message::Topic Questions::new_topic() {
  return random_id();
}

message::Body Questions::await_answer(Endpoint& endpoint, PeerId peer,
                                      const message::Message& question) {
  std::unique_lock lock(mutex_);
  const auto open = open_.try_emplace({peer, question.topic}).first;
  lock.unlock();
  endpoint.send(peer, question);
  lock.lock();
  changed_.wait(lock, [&] { return open->second || closed_ || losses_.contains(peer); });
  std::optional<message::Body> answer = std::move(open_.extract(open).mapped());
  if (!answer) throw ClusterError("{}", closed_ ? "this process is stopping" : losses_.at(peer));
  if (const auto* failure = std::get_if<message::Failure>(&*answer))
    throw Error(failure->kind, failure->text);
  return std::move(*answer);
}

LinkProfile Questions::measure_link(Endpoint& endpoint, PeerId peer) {
  constexpr int kPings = 5;
  // A slow link shows in the first; a fast one needs more to be told from its latency.
  constexpr int64_t kLoads[] = {256 << 10, 2 << 20};
  // The first waits for TCP's window to open, or for shared memory's pages.
  constexpr int kTriesOfALoad = 3;
  constexpr double kLongEnoughSeconds = 0.005;
  {
    const std::scoped_lock lock(mutex_);
    if (links_.contains(peer)) return links_.at(peer);
  }
  const message::Topic topic = new_topic();
  const auto round_trip = [&](int64_t bytes) {
    const message::Message probe{topic, message::Probe{Tensor::zeros(kUint8, {bytes})}};
    return seconds_of([&] { ask<message::Ready>(endpoint, peer, probe); });
  };
  const auto quickest_of = [&](int tries, int64_t bytes) {
    double seconds = round_trip(bytes);
    while (--tries > 0) seconds = std::min(seconds, round_trip(bytes));
    return seconds;
  };
  const double quickest = quickest_of(kPings, 0);
  LinkProfile link{0, quickest / 2};
  for (const int64_t bytes : kLoads) {
    const double seconds = quickest_of(kTriesOfALoad, bytes);
    link.bytes_per_second = bytes / std::max(seconds - quickest, seconds / 4);
    if (seconds - quickest > kLongEnoughSeconds) break;
  }
  // Or a worker would keep megabytes for each neighbour, which no plan counts. By its answer to
  // one more message, the peer has let go of the last load.
  round_trip(0);
  endpoint.trim(peer);
  const std::scoped_lock lock(mutex_);
  return links_[peer] = link;
}

bool Questions::take_answer(PeerId from, message::Message& message) {
  if (std::holds_alternative<message::Packets>(message.body) ||
      std::holds_alternative<message::Progress>(message.body))
    return false;
  const std::scoped_lock lock(mutex_);
  const auto open = open_.find({from, message.topic});
  if (open == open_.end() || open->second) return false;
  open->second = std::move(message.body);
  changed_.notify_all();
  return true;
}

void Questions::on_lost(PeerId peer, const std::string& reason) {
  constexpr size_t kMostLossesKept = 4096;
  const std::scoped_lock lock(mutex_);
  if (losses_.size() == kMostLossesKept) losses_.erase(losses_.begin());
  losses_[peer] = reason;
  links_.erase(peer);
  changed_.notify_all();
}

void Questions::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void in_parallel(size_t count, FunctionRef<void(size_t)> body) {
  std::vector<std::future<void>> tasks(count);
  for (size_t i = 0; i < count; ++i) tasks[i] = std::async(std::launch::async, body, i);
  for (std::future<void>& task : tasks) task.get();
}

}  // namespace troupe::core
