// Bounces a message between two buses, and between two bare ZeroMQ sockets, in turns on loopback.
// With any argument, it prints only the microseconds of a bare round trip.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <semaphore>
#include <thread>
#include <vector>

#include <fmt/core.h>
#include <zmq.hpp>

#include "base/stopwatch.hpp"
#include "transport/bus.hpp"

namespace troupe::core {
namespace {

constexpr int kTrips = 2000;
constexpr int kRounds = 9;

// The handlers send the message back, as workers do in a distributed loop.
class BusPair {
 public:
  void bounce(const std::shared_ptr<std::vector<std::byte>>& payload) {
    trips_left_ = kTrips;
    near_.send(near_.connect(far_.address()), {{*payload, payload}});
    finished_.acquire();
  }

 private:
  static void ignore(PeerId, const std::string&) {}

  void on_return(PeerId peer, Frames frames) {
    if (--trips_left_ == 0) return finished_.release();
    near_.send(peer, std::move(frames));
  }

  std::atomic<int> trips_left_ = 0;
  std::binary_semaphore finished_{0};
  Bus far_{{[this](PeerId peer, Frames frames) { far_.send(peer, std::move(frames)); }, ignore},
           "127.0.0.1:0",
           {.insecure = true, .shares_memory = false}};
  Bus near_{{[this](PeerId peer, Frames frames) { on_return(peer, std::move(frames)); }, ignore}};
};

// Each socket has its own context, as it would in its own process.
class SocketPair {
 public:
  SocketPair() {
    far_.bind("tcp://127.0.0.1:0");
    near_.connect(far_.get(zmq::sockopt::last_endpoint));
  }

  void bounce(const std::vector<std::byte>& payload) {
    const std::jthread echo([&] {
      zmq::message_t message;
      for (int trip = 0; trip < kTrips && far_.recv(message); ++trip) far_.send(message, kWait);
    });
    zmq::message_t message(payload.data(), payload.size());
    for (int trip = 0; trip < kTrips; ++trip)
      if (!near_.send(message, kWait) || !near_.recv(message)) return;
  }

 private:
  static constexpr zmq::send_flags kWait = zmq::send_flags::none;

  zmq::context_t far_context_;
  zmq::context_t near_context_;
  zmq::socket_t far_{far_context_, zmq::socket_type::dealer};
  zmq::socket_t near_{near_context_, zmq::socket_type::dealer};
};

template <class Action>
double microseconds_a_trip(const Action& action) {
  return 1e6 * seconds_of(action) / kTrips;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void compare() {
  BusPair buses;
  SocketPair sockets;
  fmt::print("| bytes | bare ZeroMQ round trip | bus round trip | ratio |\n");
  fmt::print("| --- | --- | --- | --- |\n");
  for (const size_t bytes : {64, 4096, 65536}) {
    const auto payload = std::make_shared<std::vector<std::byte>>(bytes);
    std::vector<double> bare(kRounds);
    std::vector<double> bus(kRounds);
    for (int round = 0; round < kRounds; ++round) {
      bare[round] = microseconds_a_trip([&] { sockets.bounce(*payload); });
      bus[round] = microseconds_a_trip([&] { buses.bounce(payload); });
    }
    fmt::print("| {} | {:.1f} us | {:.1f} us | {:.2f} |\n", bytes, median(bare), median(bus),
               median(bus) / median(bare));
  }
}

void print_bare() {
  SocketPair sockets;
  const std::vector<std::byte> payload(64);
  sockets.bounce(payload);
  fmt::print("{}\n", microseconds_a_trip([&] { sockets.bounce(payload); }));
}

}  // namespace
}  // namespace troupe::core

int main(int count, char**) try {
  if (count > 1)
    troupe::core::print_bare();
  else
    troupe::core::compare();
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
