#include "compute/kernels/broadcast.hpp"

#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Starting many shorter rows costs more than writing the broadcast inputs out.
constexpr int64_t kShortestRow = 16;

Walk broadcast_walk(const Shape& shape, std::span<const Tensor* const> in) {
  std::array<Shape, Walk::kMostArrays> strides;
  for (size_t k = 0; k < in.size(); ++k)
    strides.at(k) = broadcast_strides(in[k]->shape(), shape.rank());
  Walk walk;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    Walk::Axis loop = {shape[axis], {}};
    for (size_t k = 0; k < in.size(); ++k) loop.strides[k] = strides[k][axis];
    walk.add(loop);
  }
  return walk;
}

// Small inputs that are whole or single need no walk.
bool map_as_one_row(Tensor& out, std::span<const Tensor* const> in, RowCallback row) {
  RowInput operands[Walk::kMostArrays];
  for (size_t k = 0; k < in.size(); ++k) {
    if (in[k]->size() != 1 && in[k]->size() != out.size()) return false;
    operands[k] = {in[k]->data(), in[k]->size() == 1 ? 0 : 1};
  }
  row(operands, out.mutable_data(), out.size());
  return true;
}

void map_expanded(Tensor& out, std::span<const Tensor* const> in, double cost_each,
                  RowCallback row) {
  std::array<Tensor, Walk::kMostArrays> whole;
  std::array<const Tensor*, Walk::kMostArrays> inputs;
  for (size_t k = 0; k < in.size(); ++k) {
    whole[k] = in[k]->size() == 1 ? *in[k] : expanded(*in[k], out.shape());
    inputs[k] = &whole[k];
  }
  map_rows(out, {inputs.data(), in.size()}, cost_each, row);
}

// An input that is the same for many short rows, such as a factor for each channel, is repeated so
// that those become one long row.
class JoinedRows {
 public:
  // `rows` has the walk's other axes.
  JoinedRows(const Walk& rows, Walk::Axis columns, std::span<const Tensor* const> in)
      : rows_(rows.innermost()), columns_(columns), in_(in) {}

  bool are_possible() const {
    for (size_t k = 0; k < in_.size(); ++k)
      if (is_repeated(k) ? !fits_repeats(in_[k]->type())
                         : rows_.strides[k] != columns_.strides[k] * columns_.size)
        return false;
    return columns_.size <= kElements / 2 && rows_.size * columns_.size >= 2 * kElements;
  }

  void map(const Walk::Offsets& offsets, int64_t count, std::byte* out, size_t out_width,
           RowCallback row) const {
    const int64_t together = std::min(kElements / columns_.size, count);
    alignas(Buffer::kAlignment) std::byte repeats[Walk::kMostArrays][kElements * sizeof(float)];
    RowInput operands[Walk::kMostArrays];
    size_t row_bytes[Walk::kMostArrays];
    for (size_t k = 0; k < in_.size(); ++k) {
      const size_t width = size_of(in_[k]->type());
      operands[k] = {in_[k]->data() + offsets[k] * width, columns_.strides[k]};
      row_bytes[k] = rows_.strides[k] * width;
      if (!is_repeated(k)) continue;
      for (int64_t i = 0; i < together; ++i)
        std::memcpy(repeats[k] + i * columns_.size * width, operands[k].data,
                    columns_.size * width);
      operands[k].data = repeats[k];
    }
    for (int64_t first = 0; first < count; first += together) {
      row(operands, out + first * columns_.size * out_width,
          std::min(together, count - first) * columns_.size);
      for (size_t k = 0; k < in_.size(); ++k)
        operands[k].data = operands[k].as<std::byte>() + together * row_bytes[k];
    }
  }

 private:
  static constexpr int64_t kElements = 1024;

  static bool fits_repeats(ElementType type) {
    return type != kString && size_of(type) <= sizeof(float);
  }
  bool is_repeated(size_t k) const { return rows_.strides[k] == 0 && columns_.strides[k] == 1; }

  Walk::Axis rows_;
  Walk::Axis columns_;
  std::span<const Tensor* const> in_;
};

bool map_joined_rows(Tensor& out, std::span<const Tensor* const> in, Walk walk, double cost_each,
                     RowCallback row) {
  const Walk::Axis columns = walk.remove_innermost();
  const JoinedRows joined(walk, columns, in);
  if (!joined.are_possible()) return false;
  const size_t width = size_of(out.type());
  walk.visit_in_parallel(
      cost_each * columns.size, [&](const Walk::Offsets& offsets, int64_t at, int64_t count) {
        joined.map(offsets, count, out.mutable_data() + at * columns.size * width, width, row);
      });
  return true;
}

}  // namespace

void map_rows(Tensor& out, std::span<const Tensor* const> in, double cost_each, RowCallback row) {
  if (out.size() == 0) return;
  if (out.size() * cost_each < kLeastParallelCost && map_as_one_row(out, in, row)) return;
  const Walk walk = broadcast_walk(out.shape(), in);
  if (walk.rank() > 1 && map_joined_rows(out, in, walk, cost_each, row)) return;
  if (walk.innermost().size < kShortestRow && out.size() > kShortestRow * kShortestRow)
    return map_expanded(out, in, cost_each, row);
  const Walk::Offsets& steps = walk.innermost().strides;
  const size_t out_width = size_of(out.type());
  Walk::Offsets widths;
  for (size_t k = 0; k < in.size(); ++k) widths[k] = size_of(in[k]->type());

  walk.visit_in_parallel(cost_each, [&](const Walk::Offsets& offsets, int64_t at, int64_t count) {
    RowInput operands[Walk::kMostArrays];
    for (size_t k = 0; k < in.size(); ++k)
      operands[k] = {in[k]->data() + offsets[k] * widths[k], steps[k]};
    row(operands, out.mutable_data() + at * out_width, count);
  });
}

}  // namespace troupe::core
