// What a SequenceMap is lowered to. Each of its inputs is a sequence, whose items are visited, or a
// tensor, which every trip gets whole.

#include "base/numbers.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class MappedLength final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    if (!in[0].is_sequence()) throw ModelError("input 0 is {}, not a sequence", in[0]);
    Dim length = in[0].length;
    for (size_t i = 1; i < in.size(); ++i) {
      if (!in[i].is_sequence()) continue;
      expect_equal(length, in[i].length);
      // A length that is known would fold the node away, and its check with it.
      if (!same(length, in[i].length)) length = Dim::unknown();
    }
    return {Fact::of_elements(kInt64, {}, {length})};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t length = std::ssize(in.value(0).sequence().items);
    for (size_t i = 1; i < in.size(); ++i)
      if (!in.value(i).is_tensor()) expect_equal(length, std::ssize(in.value(i).sequence().items));
    *out[0].mutable_data<int64_t>() = length;
  }

 private:
  static void expect_equal(const Dim& a, const Dim& b) {
    if (differ(a, b)) throw ModelError("the sequences have the lengths {} and {}", a, b);
  }
};

class MappedItem final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    if (!in[0].is_sequence()) return {in[0]};
    if (in[0].type == kUndefined) return {Fact::any()};
    return {{in[0].type, in[0].length.is(0) ? SymbolicShape() : in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    if (in.value(0).is_tensor()) {
      out.value(0) = in.take(0);
      return;
    }
    const std::vector<Tensor>& items = in.value(0).sequence().items;
    const int64_t index = to_integer(in[1]);
    if (index < 0 || index >= std::ssize(items))
      throw ModelError("position {} is out of range for {} items", index, items.size());
    out.value(0) = items[index];
  }
};

}  // namespace

void add_mapping_ops(OpTable& table) {
  table.add<MappedLength>("troupe.MappedLength",
                          {.inputs = {1, OpSpec::kMany}, .traits = kTakesAnyKind});
  table.add<MappedItem>("troupe.MappedItem",
                        {.inputs = {2, 2}, .traits = kTakesAnyKind | kMakesOutputs});
}

}  // namespace troupe::core
