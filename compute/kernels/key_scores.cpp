#include "compute/kernels/key_scores.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/key_scores.cpp"
#include <hwy/foreach_target.h>

#include "base/rounding.hpp"
#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

// Lane i of the result is the sum of the lanes of vector i.
HWY_INLINE Vector sums_of_lanes(Vector (&vectors)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  TROUPE_UNROLLED(round, static_cast<int>(hwy::FloorLog2(kLanes))) {
    TROUPE_UNROLLED(i, kLanes >> (round + 1)) {
      vectors[i] = hn::Add(hn::ConcatEven(Tag(), vectors[2 * i + 1], vectors[2 * i]),
                           hn::ConcatOdd(Tag(), vectors[2 * i + 1], vectors[2 * i]));
    }
  }
#endif
  return vectors[0];
}

// Each lane has a run of the keys, and so is a stream. Past the end, the last key is repeated.
void score_runs_of_keys(const KeyScores& job) {
  constexpr int kSecondLevel = 2;
  const int64_t run = divide_up(job.key_count, kLanes);
  for (int64_t step = 0; step < run; ++step) {
    int64_t keys[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      keys[lane] = std::min(lane * run + step, job.key_count - 1);
    for (int64_t query = 0; query < job.query_count; ++query) {
      Vector products[kLanes];
      TROUPE_UNROLLED(lane, kLanes) products[lane] = hn::Zero(Tag());
      for (int64_t at = 0; at < job.size; at += kLanes) {
        const Vector elements = hn::LoadU(Tag(), job.queries.at(query, 0) + at);
        // The queries take turns, so that memory is never idle for long.
        if (at % kPanelWidth == 0 && at / kPanelWidth % job.query_count == query) {
          for (const int64_t key : keys) {
            __builtin_prefetch(job.keys.at(key + 1, 0) + at, 0, kSecondLevel);
            __builtin_prefetch(job.values.at(key, 0) + at, 0, kSecondLevel);
          }
        }
        TROUPE_UNROLLED(lane, kLanes) {
          const Vector key = hn::LoadU(Tag(), job.keys.at(keys[lane], 0) + at);
          products[lane] = hn::MulAdd(elements, key, products[lane]);
        }
      }
      float scores[kLanes];
      hn::StoreU(sums_of_lanes(products), Tag(), scores);
      float* const out = job.out + query * job.out_stride;
      for (int lane = 0; lane < kLanes; ++lane) out[keys[lane]] = scores[lane];
    }
  }
}

}  // namespace streams

using streams::score_runs_of_keys;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(score_runs_of_keys);

void score_keys(const KeyScores& job) {
  HWY_DYNAMIC_DISPATCH(score_runs_of_keys)(job);
}

}  // namespace troupe::core
#endif
