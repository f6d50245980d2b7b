#include "generation/exported/length_regimes.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/numbers.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

using Id = PositionGraph::Id;

// A small value that follows from the lengths and reaches the KV cache. Most only count tokens.
struct SettingCandidate {
  Id id;
  bool scales = false;  // whether it is a factor of something, rather than an offset or a bound
};

// It has no entry for each token, and is no table.
bool is_small_and_of_lengths(const PositionGraph::Term& term) {
  constexpr int64_t kMostElements = 1024;
  const Dim count = term.fact.shape.element_count();
  return term.source == PositionGraph::Source::kLengths && term.fact.is_tensor() &&
         count.is_constant() && count.constant() <= kMostElements;
}

bool reads_as_a_size(const PositionGraph::Term& reader, size_t input) {
  const OpEntry* entry = OpTable::all().find(reader.operation);
  return reader.kind == PositionGraph::Kind::kKernel && entry != nullptr &&
         std::ranges::count(entry->spec.shape_inputs, static_cast<int>(input)) > 0;
}

bool adds_or_compares(const Operation& operation) {
  constexpr std::string_view kTypes[] = {"Add",         "Sub",     "Equal",         "Less",
                                         "LessOrEqual", "Greater", "GreaterOrEqual"};
  return std::ranges::any_of(kTypes, [&](std::string_view type) { return operation.is(type); });
}

// Every decision, and every number at the place where it meets the tokens or their positions.
std::vector<SettingCandidate> setting_candidates(const PositionGraph& graph) {
  std::vector<bool> reaches_a_cache(graph.terms().size());
  for (const Id id : graph.caches()) reaches_a_cache[id] = true;
  std::vector<SettingCandidate> candidates;
  for (Id id = std::ssize(graph.terms()); id-- > 0;) {
    const PositionGraph::Term& term = graph[id];
    if (!reaches_a_cache[id]) continue;
    const bool is_small = is_small_and_of_lengths(term);
    if (is_small && term.fact.type == kBool) candidates.push_back({id});
    for (size_t i = 0; i < term.inputs.size(); ++i) {
      const PositionGraph::Term& input = graph[term.inputs[i]];
      reaches_a_cache[term.inputs[i]] = true;
      if (!is_small && is_small_and_of_lengths(input) && !reads_as_a_size(term, i))
        candidates.push_back(
            {term.inputs[i], is_float(input.fact.type) && !adds_or_compares(term.operation)});
    }
  }
  return candidates;
}

bool are_alike(const Tensor& a, const Tensor& b) {
  return a && b ? a == b : !a && !b;
}

bool counts_on(const Tensor& before, const Tensor& after) {
  if (!before || !after || before.type() == kBool || before.size() != after.size()) return false;
  if (!is_float(before.type())) return before != after;
  for (int64_t i = 0; i < before.size(); ++i)
    if (std::abs(number_at(after, i) - number_at(before, i)) == 1) return true;
  return false;
}

class SettingFinder {
 public:
  explicit SettingFinder(const PositionGraph& graph)
      : graph_(graph), candidates_(setting_candidates(graph)) {}

  std::vector<Id> find(const Decoder& decoder, int64_t longest) && {
    if (longest <= kShort) return {};
    const bool takes_several =
        !decoder.takes_one_token && !decoder.is_merged && !decoder.needs_whole_prompt;
    // Where a step is always one token, what belongs to its position is small too.
    if (!takes_several) keep_if_alike(true, values(kShort), values(kShort + 1));
    for (const int64_t length : {kShort, longest}) {
      drop_counts(std::max(kShort, length - 2));
      // A setting is the same however the tokens are divided into steps.
      if (takes_several) keep_if_alike(true, values(length), values(length, 2));
    }
    keep_if_alike(false, values(kShort), values(longest));
    return ids();
  }

 private:
  // A single token is often a special case, which a second one does not undo.
  static constexpr int64_t kShort = 2;

  void drop_counts(int64_t from) {
    const std::vector<Tensor> runs[] = {values(from), values(from + 1), values(from + 2)};
    keep_if([&](size_t i) {
      return candidates_[i].scales || !counts_on(runs[0][i], runs[1][i]) ||
             !counts_on(runs[1][i], runs[2][i]);
    });
  }

  void keep_if_alike(bool alike, const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
    keep_if([&](size_t i) { return are_alike(a[i], b[i]) == alike; });
  }

  std::vector<Id> ids() const {
    std::vector<Id> all;
    std::ranges::transform(candidates_, std::back_inserter(all), &SettingCandidate::id);
    return all;
  }

  std::vector<Tensor> values(int64_t length, int64_t step = 1) const {
    return candidates_.empty() ? std::vector<Tensor>() : graph_.evaluate(ids(), length, step);
  }

  template <class Test>
  void keep_if(const Test& test) {
    std::vector<SettingCandidate> kept;
    for (size_t i = 0; i < candidates_.size(); ++i)
      if (test(i)) kept.push_back(candidates_[i]);
    candidates_ = std::move(kept);
  }

  const PositionGraph& graph_;
  std::vector<SettingCandidate> candidates_;
};

}  // namespace

LengthRegimes::LengthRegimes(const Program& program, const Decoder& decoder, int64_t longest)
    : graph_(program, decoder),
      settings_(
          SettingFinder(graph_).find(decoder, std::min(longest, PositionGraph::kLongestProbe))) {}

// A setting never goes back to a value that it has left, so both ends are found by bisection.
LengthRegimes::Span LengthRegimes::around(int64_t length, int64_t most) const {
  if (settings_.empty()) return {1, most};
  const std::vector<Tensor> settings = graph_.evaluate(settings_, length);
  const auto is_inside = [&](int32_t other) {
    return std::ranges::equal(graph_.evaluate(settings_, other), settings, are_alike);
  };
  const auto shorter = std::views::iota(1, static_cast<int32_t>(length));
  const auto longer =
      std::views::iota(static_cast<int32_t>(length), static_cast<int32_t>(most + 1));
  return {*std::ranges::partition_point(shorter, std::not_fn(is_inside)),
          *std::ranges::partition_point(longer, is_inside) - 1};
}

}  // namespace troupe::core
