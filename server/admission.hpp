#pragma once

#include <mutex>

#include "server/http/refusal.hpp"

namespace troupe::server {

// The bounded queue. An accepted request has a ticket throughout. It has a place only while it does
// not wait for its client, and for part of that time one of its model's Turns.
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

  struct Load {
    int tickets = 0;
    int places = 0;
    bool is_closed = false;
  };

  explicit Admission(int most_places) : most_places_(most_places) {}

  int most_places() const { return most_places_; }
  Load load();
  // No more tickets are given.
  void close();

 private:
  void expect_a_place() const;

  const int most_places_;
  std::mutex mutex_;
  Load load_;
};

}  // namespace troupe::server
