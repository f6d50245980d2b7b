#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "cluster/questions.hpp"
#include "cluster/traced_messages.hpp"
#include "launcher/worker_pool.hpp"

namespace troupe::core {

// A launcher's connections: which workers are there, and where their messages go.
class Membership {
 public:
  struct Member {
    std::string address;
    PeerId peer;
    Incarnation incarnation;
  };

  // What tells the members to each other: an address may lead elsewhere from another machine.
  static std::vector<Incarnation> incarnations_of(const std::vector<Member>& members);

  // Throws if a worker cannot be reached.
  Membership(const OpenEndpoint& open, std::vector<std::string> addresses);

  const std::vector<std::string>& addresses() const { return addresses_; }
  int64_t messages_received() const { return messages_received_; }
  Recorder& recorder() { return recorder_; }

  // Throws if it is lost.
  Member member(const std::string& address);
  // Those that are there, and for each of the rest, why not.
  std::vector<Member> present(std::vector<std::string>& absences);
  // Dials those that are lost. Says whether any has come back since the last call.
  bool reconnect();
  // Dials those that ended their link themselves and have not been dialled since. They answer or
  // refuse at once, and may only have given up on a launcher that was paused.
  void redial_departed();

  // From now on, what these members say on the topic goes to the listener, and so does their loss.
  void subscribe(message::Topic topic, std::vector<Member> members,
                 std::shared_ptr<Listener> listener);
  void unsubscribe(message::Topic topic);
  // Throws what has broken the topic's deployment, if anything has.
  void expect_unbroken(message::Topic topic);

  void tell(const Member& member, message::Message message) {
    send_traced(*endpoint_, recorder_, member.peer, std::move(message));
  }
  void wait_for_room(const Member& member) { endpoint_->wait_for_room(member.peer); }

  // Errors name the worker.
  template <class Answer>
  Answer ask(const Member& member, const message::Message& question) {
    return naming(member,
                  [&] { return questions_.ask<Answer>(*endpoint_, member.peer, question); });
  }
  LinkProfile measure_link(const Member& member) {
    return naming(member, [&] { return questions_.measure_link(*endpoint_, member.peer); });
  }

 private:
  struct Subscription {
    std::vector<Member> members;
    std::shared_ptr<Listener> listener;
    std::optional<Error> broken;

    void break_off(const Error& error);
  };

  template <class Body>
  static std::invoke_result_t<Body> naming(const Member& member, const Body& body) {
    try {
      return body();
    } catch (const Error& error) {
      throw error.within("worker " + member.address);
    }
  }

  void redial(FunctionRef<bool(PeerId)> is_chosen);  // which is called under the lock
  void on_message(PeerId from, message::Message message);
  void on_lost(PeerId peer, const std::string& reason);
  Error loss_of(const Member& member) const;

  const std::vector<std::string> addresses_;
  std::atomic<int64_t> messages_received_{0};
  Recorder recorder_;
  Questions questions_;

  std::mutex mutex_;
  std::map<std::string, PeerId> peers_;
  std::map<PeerId, std::string> losses_;
  std::set<PeerId> departed_;
  bool has_one_back_ = false;
  std::map<message::Topic, Subscription> subscriptions_;
  std::unique_ptr<Endpoint> endpoint_;  // last, so that its handlers stop first
};

}  // namespace troupe::core
