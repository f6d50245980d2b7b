// An attention mask as runs of equal numbers. A causal or sliding mask has at most three in a row,
// so in this form neither its shape nor what crosses between workers grows with the context.

#include <algorithm>
#include <limits>

#include "base/numbers.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

SymbolicShape with_row_length(const SymbolicShape& shape, const Dim& length) {
  if (!shape.has_rank()) return {};
  Dims dims = shape.dims();
  if (!dims.empty()) dims.pop_back();
  dims.push_back(length);
  return dims;
}

size_t end_of_run(std::span<const float> row, size_t first) {
  size_t end = std::min(first + 1, row.size());
  while (end < row.size() && row[end] == row[first]) ++end;
  return end;
}

int64_t count_runs(std::span<const float> row) {
  int64_t count = 0;
  for (size_t first = 0; first < row.size(); first = end_of_run(row, first)) ++count;
  return count;
}

// MaskRuns(mask) gives, for each row, where its runs end and their values. A row with fewer runs
// than another is filled up with empty ones.
class MaskRuns final : public Op {
 public:
  explicit MaskRuns(const Operation& operation) {
    if (operation.output_count != 2) throw ModelError("it has 2 outputs");
  }

  Facts infer(InputFacts in) const override {
    if (!is_float(in[0].type)) throw ModelError("the mask is {}, not floats", in[0]);
    const SymbolicShape shape = with_row_length(in[0].shape, Dim::unknown());
    return {{kInt64, shape}, {kFloat32, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor mask = converted(in[0].rank() == 0 ? in[0].reshaped({1}) : in[0], kFloat32);
    const int64_t last_axis = mask.rank() - 1;
    const int64_t rows = mask.shape().product(0, last_axis);
    const auto row_at = [&](int64_t row) {
      return mask.elements<float>().subspan(row * mask.dim(-1), mask.dim(-1));
    };
    int64_t runs = 1;
    for (int64_t row = 0; mask.size() > 0 && row < rows; ++row)
      runs = std::max(runs, count_runs(row_at(row)));

    Shape shape = mask.shape();
    shape[last_axis] = runs;
    out[0] = Tensor(kInt64, shape);
    out[1] = Tensor(kFloat32, shape);
    auto* ends = out[0].mutable_data<int64_t>();
    auto* values = out[1].mutable_data<float>();
    for (int64_t index = 0; index < rows; ++index) {
      const std::span<const float> row = row_at(index);
      size_t first = 0;
      for (int64_t run = 0; run < runs; ++run) {
        *values++ = first < row.size() ? row[first] : 0;
        *ends++ = first = end_of_run(row, first);
      }
    }
  }
};

// SpreadMask(ends, values, keys, key_count, value_count) is the mask again, as long as the buffer
// of keys is on `axis`. It hides the room after the last key.
class SpreadMask final : public Op {
 public:
  explicit SpreadMask(const Operation& operation) : axis_(operation.integer("axis")) {}

  Facts infer(InputFacts in) const override {
    const SymbolicShape& ends = in[0].shape;
    const SymbolicShape& values = in[1].shape;
    const auto may_agree = [](const Dim& a, const Dim& b) { return !differ(a, b); };
    if (in[0].type != kInt64 || in[1].type != kFloat32 || !is_float(in[2].type) ||
        (ends.has_rank() && values.has_rank() &&
         (ends.rank() == 0 || ends[-1].is(0) ||
          !std::ranges::equal(ends.dims(), values.dims(), may_agree))))
      throw ModelError("{} and {} are not the runs of a mask for {}", in[0], in[1], in[2]);
    require_one_element(in[3], "key_count");
    require_one_element(in[4], "value_count");
    const Dim capacity = in[2].shape.has_rank() ? in[2].shape[axis_] : Dim::unknown();
    return {{in[2].type, with_row_length(ends, capacity)}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t keys = to_integer(in[3]);
    const int64_t capacity = out[0].dim(-1);
    if (keys != to_integer(in[4]) || keys < 0 || keys > capacity)
      throw ModelError("there are {} keys and {} values, with room for {}", keys, to_integer(in[4]),
                       capacity);
    Tensor mask = out[0].type() == kFloat32 ? out[0] : Tensor(kFloat32, out[0].shape());
    const int64_t runs = in[0].dim(-1);
    for (int64_t index = 0; index < mask.size() / capacity; ++index) {
      const std::span<float> row = mask.mutable_elements<float>().subspan(index * capacity);
      spread(in[0].elements<int64_t>().subspan(index * runs, runs),
             in[1].data<float>() + index * runs, row.first(keys));
      std::ranges::fill(row.subspan(keys, capacity - keys),
                        -std::numeric_limits<float>::infinity());
    }
    if (out[0].type() != kFloat32) convert(mask, out[0]);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return estimated_elements(out[0]);
  }

 private:
  static void spread(std::span<const int64_t> ends, const float* values, std::span<float> row) {
    const int64_t keys = std::ssize(row);
    if (ends.back() == 1) {
      std::ranges::fill(row, *values);
      return;
    }
    if (ends.back() != keys) throw ModelError("the mask is for {} keys, not {}", ends.back(), keys);
    int64_t first = 0;
    for (const int64_t given : ends) {
      const int64_t end = std::clamp(given, first, keys);
      std::ranges::fill(row.subspan(first, end - first), *values++);
      first = end;
    }
  }

  int64_t axis_;
};

}  // namespace

void add_mask_run_ops(OpTable& table) {
  table.add<MaskRuns>("troupe.MaskRuns", {.traits = kMakesOutputs});
  table.add<SpreadMask>("troupe.SpreadMask", {.inputs = {5, 5}});
}

}  // namespace troupe::core
