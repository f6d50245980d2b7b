#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace troupe::core {

// What one worker has counted for one launcher. From live_bytes on, they are of its whole process.
struct WorkerReport {
  int64_t kernels_run = 0;
  int64_t inference_calls = 0;
  int64_t messages_sent = 0;
  int64_t tensor_bytes_sent = 0;
  int64_t weight_bytes = 0;
  int64_t weight_bytes_received = 0;
  int64_t pending_activations = 0;
  int64_t live_bytes = 0;
  int64_t peak_rss_bytes = 0;
  int64_t rss_bytes = 0;
  int64_t memory_bytes = 0;  // that it may use
  int64_t threads = 0;
  int64_t cpu_microseconds = 0;

  friend bool operator==(const WorkerReport&, const WorkerReport&) = default;
};

// The order crosses the wire: add at the end.
inline constexpr auto kReportFields =
    std::to_array<std::pair<std::string_view, int64_t WorkerReport::*>>({
        {"kernels_run", &WorkerReport::kernels_run},
        {"inference_calls", &WorkerReport::inference_calls},
        {"messages_sent", &WorkerReport::messages_sent},
        {"tensor_bytes_sent", &WorkerReport::tensor_bytes_sent},
        {"weight_bytes", &WorkerReport::weight_bytes},
        {"weight_bytes_received", &WorkerReport::weight_bytes_received},
        {"pending_activations", &WorkerReport::pending_activations},
        {"live_bytes", &WorkerReport::live_bytes},
        {"peak_rss_bytes", &WorkerReport::peak_rss_bytes},
        {"rss_bytes", &WorkerReport::rss_bytes},
        {"memory_bytes", &WorkerReport::memory_bytes},
        {"threads", &WorkerReport::threads},
        {"cpu_microseconds", &WorkerReport::cpu_microseconds},
    });

}  // namespace troupe::core
