#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "cli/serve/deadline.hpp"

namespace troupe::cli {

// The bounded queue. A request has a place from before its body is read until its answer is sent,
// and for part of that time a turn to run.
class Admission {
 public:
  class Place {
   public:
    // Throws if there is none.
    explicit Place(Admission& admission);
    Place(const Place&) = delete;
    ~Place();

   private:
    Admission& admission_;
  };

  class Turn {
   public:
    // Waits behind those that came earlier, and throws at the deadline.
    Turn(Admission& admission, const Deadline& deadline);
    Turn(const Turn&) = delete;
    ~Turn();

   private:
    Admission& admission_;
    std::condition_variable_any granted_;
    bool is_granted_ = false;
  };

  struct Load {
    int places = 0;
    int turns = 0;
    bool is_closed = false;
  };

  Admission(int most_turns, int queue_length)
      : most_turns_(most_turns), most_places_(most_turns + queue_length) {}

  int most_places() const { return most_places_; }
  Load load();
  // No more places are given.
  void close();

 private:
  const int most_turns_;
  const int most_places_;
  std::mutex mutex_;
  Load load_;
  std::list<Turn*> waiting_;
};

}  // namespace troupe::cli
