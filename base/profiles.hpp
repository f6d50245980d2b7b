#pragma once

#include <cstdint>

// What is measured of a cluster, for the partitioner.
namespace troupe::core {

// With all of the worker's threads at work.
struct WorkerProfile {
  double operations_per_second = 0;
  double memory_bytes_per_second = 0;
  int64_t memory_bytes = 0;  // that the process may use: its limit, its control group's, or all
  int32_t threads = 1;

  friend bool operator==(const WorkerProfile&, const WorkerProfile&) = default;
};

struct LinkProfile {
  double bytes_per_second = 0;
  double latency_seconds = 0;  // one way

  friend bool operator==(const LinkProfile&, const LinkProfile&) = default;
};

}  // namespace troupe::core
