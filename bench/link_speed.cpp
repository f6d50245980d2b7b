// Times a stream of 1 MB frames and a 4 KB hop between two buses on loopback, each kind of link in
// turns with the others. Both ends share this machine's cores.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <semaphore>
#include <vector>

#include <fmt/core.h>

#include "base/stopwatch.hpp"
#include "transport/bus.hpp"

namespace troupe::core {
namespace {

constexpr int kRounds = 7;
constexpr int kFramesInAStream = 400;
constexpr int kFramesInFlight = 8;
constexpr int kTrips = 1000;
constexpr size_t kLargeBytes = 1 << 20;
constexpr size_t kSmallBytes = 4 << 10;

class TimedLink {
 public:
  TimedLink(const char* name, const Security& security)
      : name_(name),
        far_({std::bind_front(&TimedLink::on_arrival, this), ignore}, "127.0.0.1:0", security),
        near_({std::bind_front(&TimedLink::on_return, this), ignore}, {}, security) {}

  void time_a_round() {
    const double streaming = seconds_of([&] {
      left_ = kFramesInAStream;
      for (int i = 0; i < kFramesInAStream; ++i) {
        room_.acquire();
        near_.send(peer_, {{*large_, large_}});
      }
      finished_.acquire();
    });
    const double bouncing = seconds_of([&] {
      left_ = kTrips;
      near_.send(peer_, {{std::span(*large_).first(kSmallBytes), large_}});
      finished_.acquire();
    });
    gigabytes_a_second_.push_back(kFramesInAStream * kLargeBytes / streaming / 1e9);
    microseconds_a_hop_.push_back(bouncing / (2 * kTrips) * 1e6);
  }

  void print() const {
    fmt::print("| {} | {} | {} |\n", name_, spread_of(gigabytes_a_second_),
               spread_of(microseconds_a_hop_));
  }

 private:
  static void ignore(PeerId, const std::string&) {}

  static std::string spread_of(std::vector<double> values) {
    std::ranges::sort(values);
    return fmt::format("{:.3g} ({:.3g}-{:.3g})", values[kRounds / 2], values.front(),
                       values.back());
  }

  // A worker copies what it receives into a tensor.
  void on_arrival(PeerId peer, Frames frames) {
    if (frames[0].bytes.size() == kSmallBytes) return far_.send(peer, std::move(frames));
    std::memcpy(tensor_.data(), frames[0].bytes.data(), kLargeBytes);
    room_.release();
    if (--left_ == 0) finished_.release();
  }

  void on_return(PeerId peer, Frames frames) {
    if (--left_ == 0) return finished_.release();
    near_.send(peer, std::move(frames));
  }

  const char* name_;
  const std::shared_ptr<std::vector<std::byte>> large_ =
      std::make_shared<std::vector<std::byte>>(kLargeBytes);
  std::vector<std::byte> tensor_ = std::vector<std::byte>(kLargeBytes);
  std::vector<double> gigabytes_a_second_;
  std::vector<double> microseconds_a_hop_;
  std::atomic<int> left_ = 0;
  std::counting_semaphore<> room_{kFramesInFlight};
  std::binary_semaphore finished_{0};
  Bus far_;
  Bus near_;
  const PeerId peer_ = near_.connect(far_.address());
};

void compare() {
  TimedLink links[] = {{"without a key", {.insecure = true, .shares_memory = false}},
                       {"with a key", {.key = Key::generate(), .shares_memory = false}},
                       {"with a key, on one machine", {.key = Key::generate()}}};
  for (int round = 0; round < kRounds; ++round)
    for (TimedLink& link : links) link.time_a_round();
  fmt::print("| link | a stream, GB/s | a hop, us |\n| --- | --- | --- |\n");
  for (const TimedLink& link : links) link.print();
}

}  // namespace
}  // namespace troupe::core

int main() try { troupe::core::compare(); } catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
