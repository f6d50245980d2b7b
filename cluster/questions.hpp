#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "base/function_ref.hpp"
#include "cluster/endpoint.hpp"

namespace troupe::core {

// Lets threads ask peers and wait for their answers, which come on the endpoint's thread. An
// answer has the topic of its question.
class Questions {
 public:
  static message::Topic new_topic();

  // Throws the peer's Failure, or a ClusterError if the peer is lost.
  template <class Answer>
  Answer ask(Endpoint& endpoint, PeerId peer, const message::Message& question) {
    message::Body answer = await_answer(endpoint, peer, question);
    if (auto* expected = std::get_if<Answer>(&answer)) return std::move(*expected);
    throw ClusterError("it answered out of turn");
  }

  // Times probes, the first time for each peer.
  LinkProfile measure_link(Endpoint& endpoint, PeerId peer);

  // Takes the message if somebody waits for it.
  bool take_answer(PeerId from, message::Message& message);
  void on_lost(PeerId peer, const std::string& reason);
  // Ends every wait, now and later.
  void close();

 private:
  message::Body await_answer(Endpoint& endpoint, PeerId peer, const message::Message& question);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::pair<PeerId, message::Topic>, std::optional<message::Body>> open_;
  // Peer ids are never used again, so only the latest losses can matter to anyone.
  std::map<PeerId, std::string> losses_;
  std::map<PeerId, LinkProfile> links_;
  bool closed_ = false;
};

// Calls body(0) to body(count - 1) on a thread each, since they mostly wait for peers. Once all
// have ended, it throws the first one's exception that has one.
void in_parallel(size_t count, FunctionRef<void(size_t)> body);

}  // namespace troupe::core
