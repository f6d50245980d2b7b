// Between a sequence and the one tensor that holds its items.

#include <algorithm>

#include "base/function_ref.hpp"
#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/movement/concat.hpp"

namespace troupe::core {
namespace {

SymbolicShape with_new_axis(const SymbolicShape& item, int64_t axis, const Dim& length) {
  if (!item.has_rank()) return {};
  Dims dims = item.dims();
  dims.insert(dims.begin() + normalize_axis(axis, item.rank() + 1), length);
  return dims;
}

void require_alike(const std::vector<Tensor>& items) {
  for (const Tensor& item : items)
    if (item.type() != items[0].type())
      throw InputError("a sequence cannot hold both {} and {}", items[0].type(), item.type());
}

// Items side by side along a new axis. There is at least one.
Tensor stacked_items(const std::vector<Tensor>& items, int64_t any_axis, bool reversed) {
  require_alike(items);
  const Shape& shape = items[0].shape();
  for (const Tensor& item : items)
    if (item.shape() != shape)
      throw InputError("items of shapes {} and {} cannot be stacked", shape, item.shape());
  const int64_t count = std::ssize(items);
  Tensor result(items[0].type(), *with_new_axis(shape, any_axis, count).concrete());
  const int64_t axis = normalize_axis(any_axis, result.rank());
  const int64_t outer = shape.product(0, axis);
  const int64_t inner = shape.product(axis, shape.rank());
  for (int64_t i = 0; i < count; ++i) {
    const Tensor& item = items[reversed ? count - 1 - i : i];
    if (outer == 1)
      copy_elements(item, 0, result, i * inner, inner);
    else
      copy_strided({outer, inner}, item, {0, {inner, 1}}, result, {i * inner, {count * inner, 1}});
  }
  return result;
}

Tensor joined_items(const std::vector<Tensor>& items, int64_t any_axis) {
  require_alike(items);
  const int64_t axis = normalize_axis(any_axis, items[0].rank());
  SymbolicShape shape = items[0].shape();
  for (const Tensor& item : std::span(items).subspan(1))
    shape = concatenated_shape(shape, item.shape(), axis);
  Tensor result(items[0].type(), Kernel::shape_to_allocate({items[0].type(), shape}));
  int64_t filled = 0;
  for (const Tensor& item : items) {
    copy_along(axis, item.dim(axis), item, 0, result, filled);
    filled += item.dim(axis);
  }
  return result;
}

class ConcatFromSequence final : public Op {
 public:
  explicit ConcatFromSequence(const Operation& operation)
      : axis_(operation.integer("axis")), adds_axis_(operation.flag("new_axis")) {}

  Facts infer(InputFacts in) const override {
    const Fact& items = in[0];
    require_sequence(items);
    if (items.length.is(0)) throw ModelError("the sequence is empty");
    if (!items.shape.has_rank()) return {{items.type}};
    if (adds_axis_) return {{items.type, with_new_axis(items.shape, axis_, items.length)}};
    Dims dims = items.shape.dims();
    dims[normalize_axis(axis_, items.shape.rank())] = items.shape[axis_] * items.length;
    return {{items.type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const std::vector<Tensor>& items = in.value(0).sequence().items;
    if (items.empty()) throw InputError("the sequence is empty");
    out[0] = adds_axis_ ? stacked_items(items, axis_, false) : joined_items(items, axis_);
  }

 private:
  int64_t axis_;
  bool adds_axis_;
};

// Makes a loop's scan output. It is told what items would have been like, in case there are none:
// `type`, `shape`, and for each of `open_axes` a further input that has that size on its own axis
// in `source_axes`. It ignores any other inputs, among which analysis looks for those.
class Stack final : public Op {
 public:
  explicit Stack(const Operation& operation)
      : axis_(operation.integer("axis", 0)),
        is_reversed_(operation.flag("reverse")),
        empty_type_(operation.has("type") ? element_type_numbered(operation.integer("type"))
                                          : kUndefined),
        open_axes_(operation.integers("open_axes")),
        source_axes_(operation.integers("source_axes")) {
    const std::vector<int64_t> sizes = operation.integers("shape");
    if (operation.has("shape")) item_shape_.emplace(sizes.begin(), sizes.end());
    for (int64_t& axis : open_axes_) axis = normalize_axis(axis, std::ssize(sizes));
    if (open_axes_.size() != source_axes_.size())
      throw ModelError("open_axes and source_axes differ in length");
  }

  Facts infer(InputFacts in) const override {
    const Fact& items = in[0];
    require_sequence(items);
    const SymbolicShape empty = empty_shape([&](size_t source) {
      require_tensor(in[source]);
      return in[source].shape;
    });
    if (items.length.is(0)) return {{type_of(items.type), empty}};

    const SymbolicShape full = with_new_axis(items.shape, axis_, items.length);
    const ElementType type = items.type == kUndefined ? empty_type_ : items.type;
    if (at_most(1, items.length)) return {{type, full}};
    const SymbolicShape either = join(full, empty);
    if (!either.has_rank()) return {{type}};
    Dims dims = either.dims();
    dims[normalize_axis(axis_, either.rank())] = items.length;
    return {{type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const auto& [type, items] = in.value(0).sequence();
    if (!items.empty()) {
      out[0] = stacked_items(items, axis_, is_reversed_);
      return;
    }
    const SymbolicShape empty = empty_shape([&](size_t source) { return in[source].shape(); });
    out[0] = Tensor(type_of(type), *empty.concrete());
  }

 private:
  ElementType type_of(ElementType items) const {
    if (items != kUndefined) return items;
    return empty_type_ != kUndefined ? empty_type_ : kFloat32;
  }

  SymbolicShape empty_shape(FunctionRef<SymbolicShape(size_t)> shape_of_input) const {
    if (!item_shape_) return Shape{0};
    Dims item = *item_shape_;
    for (Dim& size : item) size = max(size, 0);
    for (size_t i = 0; i < open_axes_.size(); ++i) {
      const SymbolicShape source = shape_of_input(1 + i);
      item[open_axes_[i]] = source.has_rank() ? source[source_axes_[i]] : Dim::unknown();
    }
    const int64_t rank = std::ssize(item) + 1;
    // A declared shape is only a hint, and may be of the wrong rank.
    return with_new_axis(item, axis_ >= -rank && axis_ < rank ? axis_ : 0, 0);
  }

  int64_t axis_;
  bool is_reversed_;
  ElementType empty_type_;
  std::vector<int64_t> open_axes_;
  std::vector<int64_t> source_axes_;
  std::optional<Dims> item_shape_;
};

class SplitToSequence final : public Op {
 public:
  explicit SplitToSequence(const Operation& operation)
      : axis_(operation.integer("axis", 0)), keeps_axis_(operation.flag("keepdims", true)) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const Dim whole = x.shape.has_rank() ? x.shape[axis_] : Dim::unknown();
    const auto [length, size] = in.has(1) ? parts_of(whole, in[1]) : Parts{whole, 1};
    if (!x.shape.has_rank()) return {Fact::sequence(x.type, {}, length)};
    Dims dims = x.shape.dims();
    const auto place = dims.begin() + normalize_axis(axis_, x.shape.rank());
    if (in.has(1) || keeps_axis_)
      *place = size;
    else
      dims.erase(place);
    return {Fact::sequence(x.type, dims, length)};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const int64_t axis = normalize_axis(axis_, x.rank());
    const bool is_listed = in.has(1) && in[1].rank() == 1;
    const int64_t each = in.has(1) && !is_listed ? to_integer(in[1]) : 1;
    Shape squeezed;
    for (int64_t k = 0; k < x.rank(); ++k)
      if (k != axis) squeezed.push_back(x.dim(k));

    Value sequence = Sequence{x.type()};
    Shape shape = x.shape();
    for (int64_t i = 0, taken = 0; is_listed ? i < in[1].size() : taken < x.dim(axis); ++i) {
      shape[axis] = is_listed ? integer_at(in[1], i) : std::min(each, x.dim(axis) - taken);
      Tensor part(x.type(), shape);
      copy_along(axis, shape[axis], x, taken, part, 0);
      sequence.insert_item(i, in.has(1) || keeps_axis_ ? part : part.reshaped(squeezed));
      taken += shape[axis];
    }
    out.value(0) = std::move(sequence);
  }

 private:
  struct Parts {
    Dim count;
    Dim size;  // unknown unless all have the same
  };

  static Parts parts_of(const Dim& whole, const Fact& split) {
    const std::optional<Dims> sizes = listed_sizes(split, "split");
    if (!split.shape.has_rank()) return {};
    if (split.shape.rank() == 0) {
      const Dim each = only_element(split);
      if (at_most(each, 0)) throw ModelError("parts cannot have the size {}", each);
      const Dim count = ceil_div(whole, each);
      return {count, same(count * each, whole) ? each : Dim::unknown()};
    }
    if (!sizes) return {split.shape[0], {}};
    require_partition(*sizes, whole);
    const bool are_equal =
        !sizes->empty() && std::ranges::count(*sizes, sizes->front()) == std::ssize(*sizes);
    return {std::ssize(*sizes), are_equal ? sizes->front() : Dim::unknown()};
  }

  int64_t axis_;
  bool keeps_axis_;
};

}  // namespace

void add_stacking_ops(OpTable& table) {
  constexpr uint32_t kTraits = kMakesOutputs | kTakesAnyKind;
  table.add<ConcatFromSequence>("ConcatFromSequence", {.since = 11, .traits = kTraits});
  table.add<Stack>("troupe.Stack", {.inputs = {1, OpSpec::kMany}, .traits = kTraits});
  table.add<SplitToSequence>(
      "SplitToSequence",
      {.since = 11, .inputs = {1, 2}, .traits = kMakesOutputs, .shape_inputs = {1}});
}

}  // namespace troupe::core
