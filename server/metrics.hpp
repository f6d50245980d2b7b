#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "server/admission.hpp"
#include "server/inference_protocol/route.hpp"

namespace troupe::server {

// Labels are routes and statuses, never what a client sent, so their number is bounded.
class Metrics {
 public:
  static constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

  // The name is UTF-8.
  explicit Metrics(const std::string& model_name);

  void count_request(Route route, Status status, Seconds duration);
  void count_token() { ++tokens_; }

  // In Prometheus's text format.
  std::string text(bool is_ready, const Admission::Load& load);

 private:
  static constexpr std::array kBucketSeconds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,  0.25,
                                                0.5,   1.0,    2.5,   5.0,  10.0,  30.0, 100.0};

  struct Histogram {
    std::array<int64_t, kBucketSeconds.size()> at_most{};
    int64_t count = 0;
    double sum = 0;
  };

  std::string request_counts() const;
  std::string request_durations() const;

  const std::string model_label_;
  std::atomic<int64_t> tokens_ = 0;
  std::mutex mutex_;
  std::map<std::pair<Route, Status>, int64_t> requests_;
  std::map<Route, Histogram> durations_;
};

}  // namespace troupe::server
