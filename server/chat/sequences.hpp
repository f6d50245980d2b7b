#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "server/chat/choice.hpp"
#include "server/chat/text_request.hpp"
#include "server/metrics.hpp"

namespace troupe::server {

// Generates a request's choices on threads of its own, whether or not its client keeps up. So a
// slow reader holds neither a turn nor pages for longer than a quick one.
class Sequences {
 public:
  struct Progress {
    size_t choice;
    std::optional<Token> token;
    std::vector<core::AnswerPiece> pieces;
    std::optional<Ending> ending;
  };

  // Waits for the request's turn, calls `work`, and gives the turn back.
  using InTurn = std::function<void(const Deadline&, const std::function<void()>& work)>;

  Sequences(const TextRequest& request, Generator generator, const Deadline& deadline,
            Metrics& metrics, InTurn in_turn);
  ~Sequences() { stop_.request_stop(); }

  // What is new, or nothing if none came in that time. A failure is thrown after all before it.
  std::vector<Progress> take(Seconds patience);
  // Whether all has been taken.
  bool have_ended();

 private:
  void run_all();
  void run(size_t choice);
  void report(Progress progress);
  // Keeps the first failure, which ends the other choices.
  void noting_failure(const std::function<void()>& work);

  const TextRequest& request_;
  const Generator generator_;
  Metrics& metrics_;
  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> on_client_gone_;
  const Deadline deadline_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Progress> news_;
  std::exception_ptr failure_;
  bool are_done_ = false;
  std::jthread thread_;
};

}  // namespace troupe::server
