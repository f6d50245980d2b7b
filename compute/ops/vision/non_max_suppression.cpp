// For each class, keeps the best boxes that do not overlap a better one too much.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

struct DetectionBox {
  std::array<float, 2> low;
  std::array<float, 2> high;

  static DetectionBox from(const float* numbers, bool is_centered) {
    DetectionBox box;
    for (int axis = 0; axis < 2; ++axis) {
      const float first = numbers[axis];
      const float second = numbers[axis + 2];
      box.low[axis] = is_centered ? first - second / 2 : std::min(first, second);
      box.high[axis] = is_centered ? first + second / 2 : std::max(first, second);
    }
    return box;
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  // Whether the intersection over the union is more than `limit`.
  bool overlaps(const DetectionBox& other, float limit) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis)
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    return shared > 0 && shared / (area() + other.area() - shared) > limit;
  }
};

struct BoxSelection {
  int64_t most;
  float overlap_limit;
  std::optional<float> score_limit;
  bool is_centered;

  std::vector<int64_t> choose(const float* boxes, std::span<const float> scores) const {
    // The lower index wins a tie. A heap sorts only as many as are looked at.
    std::vector<std::pair<float, int64_t>> heap;
    for (int64_t i = 0; i < std::ssize(scores); ++i)
      if (score_limit ? scores[i] > *score_limit : !std::isnan(scores[i]))
        heap.emplace_back(scores[i], -i);
    std::ranges::make_heap(heap);
    std::vector<int64_t> chosen;
    std::vector<DetectionBox> kept;
    for (; !heap.empty() && std::ssize(chosen) < most; heap.pop_back()) {
      std::ranges::pop_heap(heap);
      const int64_t index = -heap.back().second;
      const DetectionBox box = DetectionBox::from(boxes + 4 * index, is_centered);
      const auto hides = [&](const DetectionBox& better) {
        return box.overlaps(better, overlap_limit);
      };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(box);
      chosen.push_back(index);
    }
    return chosen;
  }
};

class NonMaxSuppression final : public Op {
 public:
  explicit NonMaxSuppression(const Operation& operation)
      : is_centered_(operation.flag("center_point_box")) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1});
    if (in[0].type != kFloat32) refuse_type(in[0].type);
    const SymbolicShape scores = shape_of_rank(in[1], "scores", 3);
    require_shape(in[0], "boxes", {scores[0], scores[2], 4});
    return {{kInt64, Dims{Dim::unknown(), 3}}};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr double kCostOfBox = 16;
    const auto has = [&](size_t index) { return in.has(index) && in[index].size() > 0; };
    BoxSelection selection = {has(2) ? to_integer(in[2]) : 0,
                              static_cast<float>(has(3) ? to_number(in[3]) : 0), std::nullopt,
                              is_centered_};
    if (has(4)) selection.score_limit = to_number(in[4]);
    if (!(selection.overlap_limit >= 0 && selection.overlap_limit <= 1))
      throw ModelError("iou_threshold is {}, not between 0 and 1", selection.overlap_limit);

    const int64_t classes = in[1].dim(1);
    const int64_t count = in[1].dim(2);
    std::vector<std::vector<int64_t>> chosen(count > 0 ? in[1].size() / count : 0);
    parallel_for(std::ssize(chosen), kCostOfBox * count, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        chosen[i] = selection.choose(in[0].data<float>() + i / classes * count * 4,
                                     in[1].elements<float>().subspan(i * count, count));
    });
    std::vector<int64_t> rows;
    for (int64_t i = 0; i < std::ssize(chosen); ++i)
      for (const int64_t box : chosen[i]) rows.insert(rows.end(), {i / classes, i % classes, box});
    out.value(0) = Tensor::of({std::ssize(rows) / 3, 3}, rows);
  }

 private:
  bool is_centered_;
};

}  // namespace

void add_non_max_suppression_ops(OpTable& table) {
  table.add<NonMaxSuppression>("NonMaxSuppression",
                               {.since = 10,
                                .inputs = {2, 5},
                                .traits = kMakesOutputs,
                                .note = "A box whose score is NaN is never selected."});
}

}  // namespace troupe::core
