#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "troupe/session.hpp"

namespace troupe::cli {

// What `troupe bench` has found.
struct Measurements {
  int concurrency;
  double load_seconds = 0;
  double first_ms = 0;
  std::vector<double> sorted_ms;  // of the other timed requests
  double requests_per_second = 0;
  double flops = 0;
  int64_t weight_bytes = 0;

  int64_t profiled_requests = 0;
  Profile profile;
};

std::string text_of(const Measurements& measured);
std::string json_of(const Measurements& measured);

}  // namespace troupe::cli
