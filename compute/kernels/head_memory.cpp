#include "compute/kernels/head_memory.hpp"

#include <cmath>
#include <vector>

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
                    std::span<const float> factors) {
  constexpr int kVectors = 4;
  const hn::ScalableTag<float> whole;
  const auto width = static_cast<int64_t>(kVectors * hn::Lanes(whole));
  int64_t done = 0;
  for (; done + width <= memory.value_size; done += width)
    advance_columns<kVectors>(whole, memory, token, factors, done);
  in_vector_steps<float>(memory.value_size - done, [&](auto d, int64_t first) HWY_ATTR {
    advance_columns<1>(d, memory, token, factors, done + first);
  });
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(advance_memory);

void HeadMemory::advance(const Token& token) const {
  std::vector<float> factors(token.decay.begin(), token.decay.end());
  for (float& factor : factors) factor = std::exp(factor);
  if (factors.empty()) factors = {1};
  HWY_DYNAMIC_DISPATCH(advance_memory)(*this, token, factors);
}

}  // namespace troupe::core
#endif
