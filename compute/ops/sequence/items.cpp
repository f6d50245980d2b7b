// Making sequences, and reading and changing their items.

#include "base/numbers.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

void require_position(const Fact& fact) {
  require_indices(fact, "the position");
  require_one_element(fact, "the position");
}

void require_item_type(ElementType items, ElementType item) {
  if (items != kUndefined && items != item)
    throw ModelError("a sequence of {} cannot hold a tensor of {}", items, item);
}

// Counted from the start. `places` is the length, or one more where the end is a place too.
int64_t item_position(int64_t position, int64_t length, int64_t places) {
  if (position < -length || position >= places)
    throw InputError("position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Fact with_item(const Fact& sequence, const Fact& item) {
  require_tensor(item);
  require_item_type(sequence.type, item.type);
  return Fact::sequence(item.type,
                        sequence.length.is(0) ? item.shape : join(sequence.shape, item.shape),
                        sequence.length + 1);
}

// What every one of these operators costs does not depend on the size of the items.
class ItemOp : public Op {
 public:
  double cost(InputFacts, std::span<const Fact>) const final { return 1; }
};

class SequenceEmpty final : public ItemOp {
 public:
  explicit SequenceEmpty(const Operation& operation)
      : type_(operation.is("SequenceEmpty")
                  ? element_type_numbered(operation.integer("dtype", static_cast<int>(kFloat32)))
                  : kUndefined) {}

  Facts infer(InputFacts) const override { return {Fact::sequence(type_, {}, 0)}; }
  void run(Inputs, Outputs out) const override { out.value(0) = Sequence{type_}; }

 private:
  ElementType type_;
};

class SequenceConstruct final : public ItemOp {
 public:
  Facts infer(InputFacts in) const override {
    Fact sequence = Fact::sequence(kUndefined, {}, 0);
    for (size_t i = 0; i < in.size(); ++i) sequence = with_item(sequence, in[i]);
    return {sequence};
  }

  void run(Inputs in, Outputs out) const override {
    Sequence sequence{in[0].type()};
    for (size_t i = 0; i < in.size(); ++i) sequence.items.push_back(in[i]);
    out.value(0) = std::move(sequence);
  }
};

class SequenceInsert final : public ItemOp {
 public:
  Facts infer(InputFacts in) const override {
    require_sequence(in[0]);
    if (in.has(2)) require_position(in[2]);
    return {with_item(in[0], in[1])};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t length = std::ssize(in.value(0).sequence().items);
    const int64_t position =
        in.has(2) ? item_position(to_integer(in[2]), length, length + 1) : length;
    Value sequence = in.take(0);
    sequence.insert_item(position, std::move(in.take(1).tensor()));
    out.value(0) = std::move(sequence);
  }
};

class SequenceErase final : public ItemOp {
 public:
  Facts infer(InputFacts in) const override {
    require_sequence(in[0]);
    if (in.has(1)) require_position(in[1]);
    if (in[0].length.is(0)) throw ModelError("the sequence is empty");
    return {Fact::sequence(in[0].type, in[0].shape, in[0].length - 1)};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t length = std::ssize(in.value(0).sequence().items);
    const int64_t position = item_position(in.has(1) ? to_integer(in[1]) : -1, length, length);
    Value sequence = in.take(0);
    sequence.erase_item(position);
    out.value(0) = std::move(sequence);
  }
};

class SequenceAt final : public ItemOp {
 public:
  Facts infer(InputFacts in) const override {
    require_sequence(in[0]);
    require_position(in[1]);
    if (in[0].length.is(0)) throw ModelError("the sequence is empty");
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const std::vector<Tensor>& items = in.value(0).sequence().items;
    out.value(0) = items[item_position(to_integer(in[1]), std::ssize(items), std::ssize(items))];
  }
};

class SequenceLength final : public ItemOp {
 public:
  Facts infer(InputFacts in) const override {
    require_sequence(in[0]);
    return {Fact::of_elements(kInt64, {}, {in[0].length})};
  }

  void run(Inputs in, Outputs out) const override {
    *out[0].mutable_data<int64_t>() = std::ssize(in.value(0).sequence().items);
  }
};

// The number of steps of a Scan.
class CommonLength final : public ItemOp {
 public:
  Facts infer(InputFacts in) const override {
    Dim length;
    for (size_t i = 0; i < in.size(); ++i) {
      require_indices(in[i], "a length");
      require_one_element(in[i], "a length");
      require_same(length, only_element(in[i]));
      length = better(length, only_element(in[i]));
    }
    // What is known of a result may stand in for the node, and so for a check that is still due.
    for (size_t i = 0; i < in.size(); ++i)
      if (!same(length, only_element(in[i]))) length = Dim::unknown();
    return {Fact::of_elements(kInt64, {}, {length})};
  }

  void run(Inputs in, Outputs out) const override {
    for (size_t i = 1; i < in.size(); ++i) require_same(to_integer(in[0]), to_integer(in[i]));
    *out[0].mutable_data<int64_t>() = to_integer(in[0]);
  }

 private:
  static void require_same(const Dim& a, const Dim& b) {
    if (differ(a, b)) throw InputError("the scanned inputs differ in length: {} and {}", a, b);
  }
};

}  // namespace

void add_sequence_item_ops(OpTable& table) {
  constexpr int kSince = 11;
  constexpr uint32_t kTraits = kMakesOutputs | kTakesAnyKind;
  table.add<SequenceEmpty>("SequenceEmpty", {kSince, {0, 0}, kTraits});
  table.add<SequenceConstruct>("SequenceConstruct", {kSince, {1, OpSpec::kMany}, kMakesOutputs});
  table.add<SequenceInsert>("SequenceInsert", {kSince, {2, 3}, kTraits});
  table.add<SequenceErase>("SequenceErase", {kSince, {1, 2}, kTraits});
  table.add<SequenceAt>("SequenceAt", {kSince, {2, 2}, kTraits});
  table.add<SequenceLength>("SequenceLength", {kSince, {1, 1}, kTakesAnyKind});
  table.add<SequenceEmpty>("troupe.EmptySequence", {.inputs = {0, 0}, .traits = kTraits});
  table.add<CommonLength>("troupe.CommonLength", {.inputs = {1, OpSpec::kMany}});
}

}  // namespace troupe::core
