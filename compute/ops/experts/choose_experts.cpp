// ChooseExperts(scores, bias) gives each row's "count" best experts and their weights, both as
// [rows, count]. The bias counts for the choice alone.
//
// With "groups", the experts form equal runs. A group is as good as its best two together, and only
// the best "kept_groups" are chosen from.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/floats_or_null.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Leaves the `count` candidates of highest merit, best first. Of equals, the first wins.
void keep_best(std::vector<int64_t>& candidates, int64_t count, const std::vector<float>& merits) {
  std::ranges::partial_sort(candidates, candidates.begin() + count, [&](int64_t a, int64_t b) {
    return merits[a] != merits[b] ? merits[a] > merits[b] : a < b;
  });
  candidates.resize(count);
}

// NaN has no place in an order. As the best, it reaches the row's result.
float orderable(float merit) {
  return std::isnan(merit) ? std::numeric_limits<float>::infinity() : merit;
}

std::vector<int64_t> numbers_from(int64_t first, int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

class ChooseExperts final : public Op {
 public:
  explicit ChooseExperts(const Operation& operation)
      : count_(operation.integer("count")),
        groups_(operation.integer("groups", 1)),
        kept_groups_(operation.integer("kept_groups", groups_)),
        normalizes_(operation.flag("normalizes")),
        scale_(operation.real("scale", 1)) {
    if (count_ < 1 || kept_groups_ < 1 || kept_groups_ > groups_)
      throw ModelError("cannot choose {} experts from {} of {} groups", count_, kept_groups_,
                       groups_);
    if (operation.output_count != 2) throw ModelError("it has two outputs");
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "scores", {kFloat32});
    require_type(in[1], "bias", {kFloat32});
    const SymbolicShape scores = shape_of_rank(in[0], "scores", 2);
    require_shape(in[1], "bias", {scores[1]});
    if (scores[1].is_constant()) {
      const int64_t experts = scores[1].constant();
      const int64_t group_size = experts / groups_;
      if (experts % groups_ != 0 || count_ > group_size * kept_groups_ ||
          (kept_groups_ < groups_ && group_size < 2))
        throw ModelError("cannot choose {} of {} experts from {} of {} groups", count_, experts,
                         kept_groups_, groups_);
    }
    const Dims chosen = {scores[0], count_};
    return {{kInt64, chosen}, {kFloat32, chosen}};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr double kCostPerExpert = 20;
    const int64_t experts = in[0].dim(1);
    const float* bias = floats_or_null(in[1]);
    parallel_for(in[0].dim(0), kCostPerExpert * experts, [&](int64_t begin, int64_t end) {
      std::vector<float> merits(experts);
      for (int64_t row = begin; row < end; ++row) {
        const float* scores = in[0].data<float>() + row * experts;
        for (int64_t expert = 0; expert < experts; ++expert)
          merits[expert] = orderable(scores[expert] + (bias != nullptr ? bias[expert] : 0));
        std::vector<int64_t> chosen = candidates(merits);
        keep_best(chosen, count_, merits);
        std::ranges::copy(chosen, out[0].mutable_data<int64_t>() + row * count_);
        weigh(chosen, scores, out[1].mutable_data<float>() + row * count_);
      }
    });
  }

 private:
  std::vector<int64_t> candidates(const std::vector<float>& merits) const {
    if (kept_groups_ == groups_) return numbers_from(0, std::ssize(merits));
    const int64_t group_size = std::ssize(merits) / groups_;
    std::vector<float> group_merits;
    for (int64_t group = 0; group < groups_; ++group) {
      std::vector<int64_t> members = numbers_from(group * group_size, group_size);
      keep_best(members, 2, merits);
      group_merits.push_back(orderable(merits[members[0]] + merits[members[1]]));
    }
    std::vector<int64_t> groups = numbers_from(0, groups_);
    keep_best(groups, kept_groups_, group_merits);
    std::vector<int64_t> experts;
    for (const int64_t group : groups)
      std::ranges::copy(numbers_from(group * group_size, group_size), std::back_inserter(experts));
    return experts;
  }

  void weigh(const std::vector<int64_t>& chosen, const float* scores, float* weights) const {
    // Sigmoids may all be zero.
    constexpr float kLeastTotal = 1e-20F;
    float total = kLeastTotal;
    for (const int64_t expert : chosen) total += scores[expert];
    for (const int64_t expert : chosen)
      *weights++ = scores[expert] / (normalizes_ ? total : 1) * scale_;
  }

  int64_t count_;
  int64_t groups_;
  int64_t kept_groups_;
  bool normalizes_;
  float scale_;
};

}  // namespace

void add_choose_experts_ops(OpTable& table) {
  table.add<ChooseExperts>("troupe.ChooseExperts", {.inputs = {1, 2}});
}

}  // namespace troupe::core
