#include "cluster/survey_respondent.hpp"

#include <utility>

#include "cluster/measure.hpp"

namespace troupe::core {

message::Surveyed SurveyRespondent::answer(const message::Survey& question, Endpoint& endpoint,
                                           Questions& questions, ThreadPool& pool) {
  const size_t count = question.addresses.size();
  message::Surveyed answer{{}, std::vector<LinkProfile>(count), std::vector<std::string>(count)};
  const auto noting_failure = [&](size_t other, const auto& attempt) {
    try {
      if (std::cmp_not_equal(other, question.worker) && answer.failures[other].empty()) attempt();
    } catch (const Error& error) {
      answer.failures[other] = error.what();
    }
  };
  std::vector<PeerId> peers(count);
  in_parallel(count, [&](size_t other) {
    noting_failure(other, [&] {
      peers[other] = endpoint.connect(question.addresses[other], question.incarnations[other]);
    });
  });
  if (question.measure) {
    for (size_t other = question.worker + 1; other < count; ++other)
      noting_failure(other,
                     [&] { answer.links[other] = questions.measure_link(endpoint, peers[other]); });
    std::call_once(measured_, [&] { speed_ = measure_worker(pool); });
    answer.profile = speed_;
  }
  if (question.measure_crowding) {
    std::call_once(measured_crowding_, [&] { crowded_speed_ = measure_memory(pool); });
    answer.profile.crowded_bytes_per_second = crowded_speed_;
  }
  note_this_machine(answer.profile);
  answer.profile.memory_bytes = memory_bytes_;
  answer.profile.threads = pool.size();
  return answer;
}

}  // namespace troupe::core
