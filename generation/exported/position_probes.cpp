#include "generation/exported/position_probes.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "compute/kernels/convert.hpp"

namespace troupe::core {
namespace {

// The mildest that exporters hide a key with.
constexpr float kHidingScore = -1e4F;

enum class MaskKind { kAdded, kFloor, kPadding };

// Clears the keys that a mask hides. False if it does something else.
bool hide_keys(const Tensor& mask, MaskKind kind, int64_t step, int64_t length,
               std::vector<bool>& seen) {
  if (!mask || (kind == MaskKind::kPadding && mask.shape() != Shape{1, length})) return false;
  const Tensor numbers = converted(mask.aligned(), kFloat32);
  const std::span<const float> all = numbers.elements<float>();
  if (kind == MaskKind::kFloor)
    return std::ranges::all_of(all, [](float floor) { return floor <= kHidingScore; });

  const int64_t columns = mask.rank() > 0 ? mask.dim(-1) : 1;
  const int64_t rows = mask.rank() > 1 ? mask.dim(-2) : 1;
  if ((columns != length && columns != 1) || (rows != step && rows != 1)) return false;
  const bool is_flags = mask.type() == kBool || kind == MaskKind::kPadding;
  for (size_t head = 1; head < all.size() / (rows * columns); ++head)
    if (!std::ranges::equal(all.first(rows * columns),
                            all.subspan(head * rows * columns, rows * columns)))
      return false;
  for (int64_t row = 0; row < step; ++row) {
    const float* const own = &all[rows == 1 ? 0 : row * columns];
    for (int64_t key = 0; key < length; ++key) {
      const float number = own[columns == 1 ? 0 : key];
      if (is_flags ? number == 0 : number <= kHidingScore)
        seen[row * length + key] = false;
      else if (!is_flags && number != 0)
        return false;
    }
  }
  return true;
}

}  // namespace

std::vector<PositionProbes::Probe> PositionProbes::probes(int64_t window) const {
  std::vector<Probe> all = {{1, 1}, {2, 1}, {5, 5}, {7, 3}, {context_, 2}};
  if (window > 0) all.insert(all.end(), {{window, 1}, {window + 2, 3}, {2 * window + 1, 3}});
  std::erase_if(all,
                [&](Probe probe) { return probe.length > context_ || probe.step > probe.length; });
  return all;
}

std::vector<Tensor> PositionProbes::evaluate(const std::vector<VariableId>& ids,
                                             Probe probe) const {
  std::vector<PositionGraph::Id> terms(ids.size());
  std::ranges::transform(ids, terms.begin(), [&](VariableId id) { return graph_.of_variable(id); });
  return graph_.evaluate(terms, probe.length, probe.step);
}

std::optional<int64_t> PositionProbes::offset_from_positions(VariableId id) const {
  std::optional<int64_t> offset;
  for (const Probe probe : probes(0)) {
    const Tensor values = evaluate({id}, probe)[0];
    if (!values || values.size() != probe.step) return std::nullopt;
    if (!offset) offset = integer_at(values, 0);
    for (int64_t i = 0; i < probe.step; ++i)
      if (integer_at(values, i) != probe.length - probe.step + i + *offset) return std::nullopt;
  }
  return offset;
}

std::optional<std::vector<bool>> PositionProbes::seen_keys(const CachedAttention& attention,
                                                           Probe probe) const {
  const auto [length, step] = probe;
  std::vector<bool> seen(step * length, true);
  for (int64_t row = 0; attention.is_causal && row < step; ++row)
    for (int64_t key = length - step + row + 1; key < length; ++key)
      seen[row * length + key] = false;

  const auto apply = [&](const std::vector<VariableId>& ids, MaskKind kind) {
    return ids.empty() || std::ranges::all_of(evaluate(ids, probe), [&](const Tensor& mask) {
             return hide_keys(mask, kind, probe.step, probe.length, seen);
           });
  };
  if (!apply(attention.masks, MaskKind::kAdded) || !apply(attention.floors, MaskKind::kFloor) ||
      (attention.padding != kOmitted && !apply({attention.padding}, MaskKind::kPadding)))
    return std::nullopt;
  return seen;
}

std::optional<int64_t> PositionProbes::find_window(const CachedAttention& attention) const {
  const std::optional<std::vector<bool>> from_the_last = seen_keys(attention, {context_, 1});
  if (!from_the_last) return std::nullopt;
  const int64_t count = std::ranges::count(*from_the_last, true);
  const int64_t window = count == context_ ? 0 : count;

  for (const Probe probe : probes(window)) {
    const std::optional<std::vector<bool>> seen = seen_keys(attention, probe);
    if (!seen) return std::nullopt;
    for (int64_t row = 0; row < probe.step; ++row) {
      const int64_t position = probe.length - probe.step + row;
      for (int64_t key = 0; key < probe.length; ++key)
        if ((*seen)[row * probe.length + key] != (key <= position && position - key < count))
          return std::nullopt;
    }
  }
  return count > 0 ? std::optional(window) : std::nullopt;
}

std::optional<int64_t> PositionProbes::window_of(const CachedAttention& attention) {
  std::vector<VariableId> key = attention.masks;
  key.insert(key.end(),
             {kOmitted, attention.padding, static_cast<VariableId>(attention.is_causal)});
  key.insert(key.end(), attention.floors.begin(), attention.floors.end());
  const auto [known, is_new] = windows_.try_emplace(key);
  if (is_new) known->second = find_window(attention);
  return known->second;
}

}  // namespace troupe::core
