#pragma once

#include <mutex>

#include "cluster/questions.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

// A worker's side of a survey: it dials the others, and times its links and itself. It times itself
// only once, so that every launcher plans with the same figures. Thread-safe.
class SurveyRespondent {
 public:
  explicit SurveyRespondent(int64_t memory_bytes) : memory_bytes_(memory_bytes) {}

  // Waits for the other workers. The question must have been checked.
  message::Surveyed answer(const message::Survey& question, Endpoint& endpoint,
                           Questions& questions, ThreadPool& pool);

 private:
  const int64_t memory_bytes_;
  std::once_flag measured_;
  WorkerProfile speed_;
  std::once_flag measured_crowding_;
  double crowded_speed_ = 0;
};

}  // namespace troupe::core
