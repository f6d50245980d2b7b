#pragma once

#include <chrono>
#include <stop_token>

#include "server/http/deadline.hpp"

namespace troupe::server {

// What a handler knows of its client.
class Connection {
 public:
  // How long a client may stall in the middle of a request or an answer.
  static constexpr std::chrono::seconds kPatience{30};

  virtual ~Connection() = default;

  // The request is accepted: the server will not stop before it is answered or this time is past.
  virtual void owe_answer_until(Clock::time_point deadline) = 0;
  virtual std::stop_token client_gone() const = 0;
};

}  // namespace troupe::server
