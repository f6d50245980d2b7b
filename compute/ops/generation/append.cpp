// Append(buffer, length, more) gives a buffer and a length. A buffer stands for its first `length`
// entries on one axis, and has zeros after them. It is written in place while it has room.

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/numbers.hpp"
#include "base/rounding.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

// The length alone decides, so buffers that grow together stay alike.
int64_t capacity_for(int64_t length) {
  constexpr int64_t kLeastGrowth = 64;
  constexpr int64_t kSizesToADoubling = 8;
  const int64_t step = std::max<int64_t>(
      kLeastGrowth, std::bit_floor(static_cast<uint64_t>(length)) / kSizesToADoubling);
  return round_up(length, step);
}

// Copies the first `count` entries of `from` on the axis to those of `to` from `first` on.
void copy_entries(const Tensor& from, int64_t axis, int64_t count, Tensor& to, int64_t first) {
  if (from.size() == 0) return;
  const int64_t entry = from.shape().product(axis + 1, from.rank());
  for (int64_t outer = 0; outer < from.shape().product(0, axis); ++outer)
    copy_elements(from, outer * from.dim(axis) * entry, to, (outer * to.dim(axis) + first) * entry,
                  count * entry);
}

class Append final : public Op {
 public:
  explicit Append(const Operation& operation) : axis_(operation.integer("axis")) {
    if (operation.output_count != 2) throw ModelError("it has 2 outputs");
  }

  Facts infer(InputFacts in) const override {
    require_one_type(in[0], in[2]);
    require_one_element(in[1], "length");
    const Fact length = {kInt64, Shape{1}};
    if (!in[0].shape.has_rank() || !in[2].shape.has_rank()) return {{in[0].type}, length};
    Dims dims = in[0].shape.dims();
    Dims more = in[2].shape.dims();
    const int64_t axis = normalize_axis(axis_, std::ssize(dims));
    if (more.size() == dims.size()) dims[axis] = more[axis] = Dim::unknown();
    if (!std::ranges::equal(dims, more, [](const Dim& a, const Dim& b) { return !differ(a, b); }))
      throw ModelError("cannot append {} to {} on axis {}", in[2].shape, in[0].shape, axis);
    return {{in[0].type, dims}, length};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t length = to_integer(in[1]);
    const Tensor& more = in[2];
    Tensor buffer = std::move(in.take(0).tensor());
    const int64_t axis = normalize_axis(axis_, buffer.rank());
    constexpr int64_t kLongest = int64_t{1} << 48;
    if (length < 0 || length > std::min(buffer.dim(axis), kLongest - more.dim(axis)))
      throw ModelError("cannot append {} after {} entries of {}", more, length, buffer);
    const int64_t new_length = length + more.dim(axis);

    Shape shape = buffer.shape();
    shape[axis] = capacity_for(new_length);
    if (shape != buffer.shape() || !buffer.is_exclusive()) {
      Tensor larger = Tensor::zeros(buffer.type(), shape);
      copy_entries(buffer, axis, length, larger, 0);
      buffer = std::move(larger);
    }
    copy_entries(more, axis, more.dim(axis), buffer, length);
    out[0] = std::move(buffer);
    out[1] = Tensor::list<int64_t>({new_length});
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    return estimated_elements(in[2]);
  }

 private:
  int64_t axis_;
};

}  // namespace

void add_append_ops(OpTable& table) {
  table.add<Append>("troupe.Append", {.inputs = {3, 3}, .traits = kMakesOutputs});
}

}  // namespace troupe::core
