#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "server/http/deadline.hpp"

namespace troupe::server {

// Lets only so many requests run a model at a time.
class Turns {
 public:
  class Turn {
   public:
    // Waits behind those that came earlier, and throws at the deadline.
    Turn(Turns& turns, const Deadline& deadline);
    Turn(const Turn&) = delete;
    ~Turn();

   private:
    Turns& turns_;
    std::condition_variable_any granted_;
    bool is_granted_ = false;
  };

  explicit Turns(int most) : most_(most) {}

  int most() const { return most_; }
  int taken();

 private:
  const int most_;
  std::mutex mutex_;
  int taken_ = 0;
  std::list<Turn*> waiting_;
};

}  // namespace troupe::server
