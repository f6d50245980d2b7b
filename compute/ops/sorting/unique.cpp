#include <algorithm>
#include <numeric>

#include "compute/kernels/convert.hpp"
#include "compute/kernels/fold.hpp"
#include "compute/kernels/indexing.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/sorting/order_keys.hpp"

namespace troupe::core {
namespace {

// Each string's place in the order of the distinct strings.
Tensor string_ranks(const Tensor& strings) {
  std::vector<std::string_view> sorted(strings.data<std::string>(),
                                       strings.data<std::string>() + strings.size());
  std::ranges::sort(sorted);
  Tensor ranks(kInt64, strings.shape());
  for (int64_t i = 0; i < strings.size(); ++i) {
    const std::string_view text = strings.data<std::string>()[i];
    ranks.mutable_data<int64_t>()[i] = std::ranges::lower_bound(sorted, text) - sorted.begin();
  }
  return ranks;
}

// Plain numbers in the same order as the elements; two for each complex number.
Tensor comparable_numbers(const Tensor& x) {
  if (x.type() == kString) return string_ranks(x);
  if (x.type() == kComplex64 || x.type() == kComplex128)
    return {x.type() == kComplex64 ? kFloat32 : kFloat64, {2 * x.size()}, x.data(), x.buffer()};
  const bool is_plain = bits_of(x.type()) >= 16 && !is_narrow_float(x.type());
  return is_plain ? x : converted(x, kFloat32);
}

// One row of keys for each item: each index of the axis, whose elements are compared as a whole.
Tensor keys_by_item(const Tensor& x, const AroundAxis& items) {
  if (x.size() == 0) return {kUint64, {items.length, 0}};
  const Tensor numbers = comparable_numbers(x);
  const int64_t inner = items.inner * (numbers.size() / x.size());
  Tensor keys(kUint64, {items.length, items.outer * inner});
  if (items.outer == 1) {
    fill_order_keys(numbers, 0, 1, keys.mutable_elements<uint64_t>());
    return keys;
  }
  for (int64_t item = 0; item < items.length; ++item)
    for (int64_t outer = 0; outer < items.outer; ++outer)
      fill_order_keys(
          numbers, (outer * items.length + item) * inner, 1,
          keys.mutable_elements<uint64_t>().subspan((item * items.outer + outer) * inner, inner));
  return keys;
}

// Sorts `order`, and cuts it into runs of equal items. Each run starts with its first occurrence.
std::vector<std::span<const int64_t>> runs_of_equals(const Tensor& keys, std::span<int64_t> order) {
  const int64_t width = keys.dim(1);
  const auto before = [rows = keys.data<uint64_t>(), width](int64_t a, int64_t b) {
    return std::lexicographical_compare(rows + a * width, rows + (a + 1) * width, rows + b * width,
                                        rows + (b + 1) * width);
  };
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), before);
  std::vector<std::span<const int64_t>> runs;
  for (size_t start = 0, end = 0; start < order.size(); start = end) {
    while (end < order.size() && !before(order[start], order[end])) ++end;
    runs.emplace_back(order.subspan(start, end - start));
  }
  return runs;
}

class Unique final : public Op {
 public:
  explicit Unique(const Operation& operation) : sorted_(operation.flag("sorted", true)) {
    if (operation.has("axis")) axis_ = operation.integer("axis");
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const Fact list = {kInt64, Dims(1)};
    if (!axis_) return {{x.type, Dims(1)}, list, {kInt64, Dims{x.shape.element_count()}}, list};
    if (!x.shape.has_rank()) return {{x.type}, list, list, list};
    Dims dims = x.shape.dims();
    const Dim count = std::exchange(dims[normalize_axis(*axis_, x.shape.rank())], Dim::unknown());
    return {{x.type, dims}, list, {kInt64, Dims{count}}, list};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor x = axis_ ? in[0] : in[0].reshaped({in[0].size()});
    const int64_t axis = normalize_axis(axis_.value_or(0), x.rank());
    const auto items = AroundAxis::of(x.shape(), axis);
    Tensor order(kInt64, {items.length});
    auto runs = runs_of_equals(keys_by_item(x, items), order.mutable_elements<int64_t>());
    if (!sorted_) std::ranges::sort(runs, {}, [](const auto& run) { return run.front(); });

    const int64_t distinct = std::ssize(runs);
    Shape shape = x.shape();
    shape[axis] = distinct;
    Tensor y(x.type(), shape);
    Tensor firsts(kInt64, {distinct});
    Tensor inverse(kInt64, {items.length});
    Tensor counts(kInt64, {distinct});
    for (int64_t i = 0; i < distinct; ++i) {
      firsts.mutable_data<int64_t>()[i] = runs[i].front();
      counts.mutable_data<int64_t>()[i] = std::ssize(runs[i]);
      for (const int64_t item : runs[i]) inverse.mutable_data<int64_t>()[item] = i;
    }
    take_blocks(x, firsts, items.outer, y);
    const Tensor results[] = {y, firsts, inverse, counts};
    for (size_t i = 0; i < out.size(); ++i) out.value(i) = results[i];
  }

 private:
  bool sorted_;
  std::optional<int64_t> axis_;
};

}  // namespace

void add_unique_ops(OpTable& table) {
  table.add<Unique>("Unique", {.since = 11,
                               .traits = kMakesOutputs,
                               .note = "All NaNs count as one value, which sorts last."});
}

}  // namespace troupe::core
