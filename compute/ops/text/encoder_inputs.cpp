// EncoderInputs(ids, mask, types) hands on an encoder's inputs once it has checked them, since
// look-ups count a negative index from the end and masks broadcast. A mask that is left out is all
// ones, and types are all zeros.

#include <algorithm>

#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class EncoderInputs final : public Op {
 public:
  explicit EncoderInputs(const Operation& operation)
      : longest_(operation.integer("longest")),
        inputs_{{"input_ids", operation.integer("vocabulary"), 0},
                {"attention_mask", 2, 1},
                {"token_type_ids", operation.integer("token_types"), 0}} {
    if (operation.output_count != std::ssize(inputs_)) throw ModelError("it has three outputs");
  }

  Facts infer(InputFacts in) const override {
    const SymbolicShape shape = shape_of_rank(in[0], inputs_[0].name, 2);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!in.has(i)) continue;
      require_tensor(in[i]);
      require_type(in[i], inputs_[i].name, {kInt64});
      require_shape(in[i], inputs_[i].name, shape.dims());
    }
    const Dim& length = shape[1];
    if (length.is_constant() && (length.constant() < 1 || length.constant() > longest_))
      throw InputError("a sequence has {} tokens, but the model takes from 1 to {}", length,
                       longest_);
    return Facts(inputs_.size(), {kInt64, shape});
  }

  void run(Inputs in, Outputs out) const override {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [name, choices, fallback] = inputs_[i];
      if (!in.has(i)) {
        std::ranges::fill(out[i].mutable_elements<int64_t>(), fallback);
        continue;
      }
      for (const int64_t value : in[i].elements<int64_t>())
        if (value < 0 || value >= choices)
          throw InputError("{} holds {}, but the model takes from 0 to {}", name, value,
                           choices - 1);
      std::ranges::copy(in[i].elements<int64_t>(), out[i].mutable_data<int64_t>());
    }
  }

 private:
  struct Input {
    const char* name;
    int64_t choices;
    int64_t fallback;
  };

  int64_t longest_;
  std::vector<Input> inputs_;
};

}  // namespace

void add_encoder_inputs_ops(OpTable& table) {
  table.add<EncoderInputs>("troupe.EncoderInputs", {.inputs = {1, 3}, .traits = kTakesAnyKind});
}

}  // namespace troupe::core
