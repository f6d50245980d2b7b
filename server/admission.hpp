#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "server/http/deadline.hpp"

namespace troupe::server {

// The bounded queue. An accepted request has a ticket throughout. It has a place only while it does
// not wait for its client, and for part of that time a turn to run.
class Admission {
 public:
  class Ticket {
   public:
    // Throws if the server is closed, or has no place at the moment.
    explicit Ticket(Admission& admission);
    Ticket(const Ticket&) = delete;
    ~Ticket();

   private:
    Admission& admission_;
  };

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
    int tickets = 0;
    int places = 0;
    int turns = 0;
    bool is_closed = false;
  };

  Admission(int most_turns, int queue_length)
      : most_turns_(most_turns), most_places_(most_turns + queue_length) {}

  int most_places() const { return most_places_; }
  Load load();
  // No more tickets are given.
  void close();

 private:
  void expect_a_place() const;

  const int most_turns_;
  const int most_places_;
  std::mutex mutex_;
  Load load_;
  std::list<Turn*> waiting_;
};

}  // namespace troupe::server
