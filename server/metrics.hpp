#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "server/batching/batcher.hpp"
#include "server/exposition.hpp"
#include "server/route.hpp"
#include "troupe/generator.hpp"

namespace troupe::server {

// What is counted of one model's requests. Labels are routes and statuses, never what a client
// sent, so their number is bounded.
class Metrics {
 public:
  // Counts and times the tokens of one sequence.
  class TokenWatch {
   public:
    TokenWatch(Metrics& metrics, Clock::time_point arrival) : metrics_(metrics), last_(arrival) {}

    void note(const Token& token);

   private:
    Metrics& metrics_;
    Clock::time_point last_;
    bool is_first_ = true;
  };

  // The name is UTF-8.
  explicit Metrics(const std::string& model_name);

  void count_request(Route route, Status status, Seconds duration);

  const std::string& model_name() const { return model_name_; }
  int64_t generated_tokens();

  void expose_requests(Exposition& exposition);
  void expose_work(Exposition& exposition);

  std::atomic<int> accepted = 0;  // requests that are not yet answered
  Batcher::Counts batches;

 private:
  static constexpr std::array kBucketSeconds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,  0.25,
                                                0.5,   1.0,    2.5,   5.0,  10.0,  30.0, 100.0};

  struct Histogram {
    std::array<int64_t, kBucketSeconds.size()> at_most{};
    int64_t count = 0;
    double sum = 0;

    void add(Seconds duration);
    void expose(Exposition& exposition, const Exposition::Family& family,
                const std::string& labels) const;
  };

  const std::string model_name_;
  const std::string model_label_;
  std::mutex mutex_;
  int64_t prompt_tokens_ = 0;
  int64_t cached_tokens_ = 0;
  Histogram to_first_token_;
  Histogram between_tokens_;
  std::map<std::pair<Route, Status>, int64_t> requests_;
  std::map<Route, Histogram> durations_;
};

}  // namespace troupe::server
