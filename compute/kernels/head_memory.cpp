#include "compute/kernels/head_memory.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/rounding.hpp"
#include "compute/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/head_memory.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

// Columns do not depend on each other, so a few vectors of them take all of a token's passes while
// they are in the first-level cache.
template <int kVectors, class Tag>
void advance_columns(Tag d, const HeadMemory memory, const HeadMemory::Token token,
                     std::span<const float> factors, int64_t first) {
  using Vector = hn::Vec<Tag>;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  Vector sums[kVectors];
  // Sums the rows by these weights, after `change` has had each vector of them.
  const auto recall = [&](const float* weights, const auto& change) HWY_ATTR {
    TROUPE_UNROLLED(i, kVectors) sums[i] = hn::Zero(d);
    for (int64_t row = 0; row < memory.key_size; ++row) {
      const Vector weight = hn::Set(d, weights[row]);
      float* place = memory.state + row * memory.value_size + first;
      TROUPE_UNROLLED(i, kVectors)
      sums[i] = hn::MulAdd(change(row, i, place + i * lanes), weight, sums[i]);
    }
  };
  const auto as_it_is = [&](int64_t, int, const float* place)
                            HWY_ATTR { return hn::LoadU(d, place); };
  const int64_t factor_step = factors.size() == 1 ? 0 : 1;
  const auto decayed = [&](int64_t row, int, const float* place) HWY_ATTR {
    return hn::Mul(hn::LoadU(d, place), hn::Set(d, factors[row * factor_step]));
  };

  Vector stored[kVectors];
  TROUPE_UNROLLED(i, kVectors) stored[i] = hn::LoadU(d, token.value + first + i * lanes);
  if (token.rate != nullptr) {
    recall(token.key, decayed);
    TROUPE_UNROLLED(i, kVectors)
    stored[i] = hn::Mul(hn::Sub(stored[i], sums[i]), hn::Set(d, *token.rate));
  }
  const auto updated = [&](int64_t row, int i, float* place) HWY_ATTR {
    const Vector value = hn::MulAdd(hn::Set(d, token.key[row]), stored[i], decayed(row, i, place));
    hn::StoreU(value, d, place);
    return value;
  };

  for (int64_t query = 0; query < token.query_count; ++query) {
    if (query == 0)
      recall(token.queries, updated);
    else
      recall(token.queries + query * memory.key_size, as_it_is);
    float* result = token.results + query * memory.value_size + first;
    TROUPE_UNROLLED(i, kVectors)
    hn::StoreU(hn::Mul(sums[i], hn::Set(d, token.scale)), d, result + i * lanes);
  }
}

void advance_memory(const HeadMemory& memory, const HeadMemory::Token& token,
                    std::span<const float> factors, HeadMemory::Strip strip) {
  const hn::ScalableTag<float> whole;
  const auto lanes = static_cast<int64_t>(hn::Lanes(whole));
  int64_t done = strip.begin;
  for (; done + 4 * lanes <= strip.end; done += 4 * lanes)
    advance_columns<4>(whole, memory, token, factors, done);
  for (; done + 2 * lanes <= strip.end; done += 2 * lanes)
    advance_columns<2>(whole, memory, token, factors, done);
  in_vector_steps<float>(strip.end - done, [&](auto d, int64_t first) HWY_ATTR {
    advance_columns<1>(d, memory, token, factors, done + first);
  });
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(advance_memory);

void HeadMemory::advance(const Token& token, Strip strip) const {
  std::vector<float> factors(token.decay.begin(), token.decay.end());
  for (float& factor : factors) factor = std::exp(factor);
  if (factors.empty()) factors = {1};
  HWY_DYNAMIC_DISPATCH(advance_memory)(*this, token, factors, strip);
}

void HeadMemory::for_each_strip(int64_t heads, int64_t value_size, double cost_of_head,
                                FunctionRef<void(int64_t, Strip)> body) {
  // Two cache lines, which processors fetch together.
  constexpr int64_t kNarrowest = 32;
  if (heads == 0) return;
  const int64_t units = divide_up(value_size, kNarrowest);
  const int64_t wanted = divide_up(available_threads(), heads);
  const int64_t strips = std::max<int64_t>(std::min(wanted, units), 1);
  const auto first_column = [&](int64_t strip) {
    return std::min(units * strip / strips * kNarrowest, value_size);
  };
  parallel_for(heads * strips, cost_of_head / strips, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part)
      body(part / strips, {first_column(part % strips), first_column(part % strips + 1)});
  });
}

}  // namespace troupe::core
#endif
