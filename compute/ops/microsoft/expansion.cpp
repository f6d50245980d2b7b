#include "compute/ops/microsoft/expansion.hpp"

#include "compute/kernel.hpp"

namespace troupe::core {
namespace {

// Infers by its steps. It runs them too, where no rewrite has put them in its place.
class ExpandedOperator final : public Op {
 public:
  ExpandedOperator(Operation operation, Expansion::Form form, size_t least_inputs)
      : operation_(std::move(operation)), form_(form), least_inputs_(least_inputs) {}

  Expansion::Form form() const { return form_; }

  Facts infer(InputFacts in) const override {
    if (in.size() < least_inputs_)
      throw ModelError("it needs at least {} inputs, and has {}", least_inputs_, in.size());
    Facts facts;
    for (size_t i = 0; i < in.size(); ++i) facts.push_back(in[i]);
    const auto infer_step = [](const Operation& step, const Facts& operands) {
      return Kernel(step).infer(operands);
    };
    Facts results = Expansion(form_, operation_, facts).evaluate(facts, Fact::none(), infer_step);
    for (Fact& result : results) result = result.without_elements();
    return results;
  }

  void run(Inputs in, Outputs out) const override {
    std::vector<Value> values;
    Facts facts;
    for (size_t i = 0; i < in.size(); ++i) {
      values.push_back(in.value(i));
      facts.push_back(Fact::outline(in.value(i)));
    }
    const auto run_step = [](const Operation& step, const std::vector<Value>& operands) {
      return Kernel(step).evaluate(operands);
    };
    const std::vector<Value> results =
        Expansion(form_, operation_, facts).evaluate(values, Value(), run_step);
    for (size_t i = 0; i < out.size(); ++i)
      copy_elements(results[i].tensor(), 0, out[i], 0, out[i].size());
  }

 private:
  Operation operation_;
  Expansion::Form form_;
  size_t least_inputs_;
};

}  // namespace

Expansion::Expansion(Form form, const Operation& operation, Facts inputs)
    : operation_(operation), inputs_(std::move(inputs)), value_count_(input_count()) {
  form(*this);
  if (results_.empty()) results_ = {value_count_ - 1};
}

int Expansion::add(Operation operation, std::vector<int> operands) {
  const int first = value_count_;
  value_count_ += operation.output_count;
  while (!operands.empty() && operands.back() == kAbsent) operands.pop_back();
  steps_.push_back({std::move(operation), std::move(operands)});
  return first;
}

int Expansion::constant(const Tensor& tensor) {
  return add({"Constant", {{"value", tensor}}}, {});
}

int Expansion::cast(int value, ElementType type) {
  return add(Operation::cast_to(type), {value});
}

int Expansion::size_along(int value, int64_t axis) {
  return add({"Shape", {{"start", axis}, {"end", axis + 1}}}, {value});
}

int Expansion::plus_if_given(int value, int input) {
  return has(input) ? add({"Add"}, {value, input}) : value;
}

void add_expanded_operator(OpTable& table, const std::string& name, Expansion::Form form,
                           OpSpec spec) {
  const size_t least_inputs = std::exchange(spec.inputs.least, 1);
  table.add<ExpandedOperator>("com.microsoft." + name, std::move(spec), form, least_inputs);
}

Expansion::Form form_of(const Operation& operation) {
  if (operation.domain != "com.microsoft") return nullptr;
  const Kernel kernel(operation);
  const auto* expanded = dynamic_cast<const ExpandedOperator*>(&kernel.op());
  return expanded != nullptr ? expanded->form() : nullptr;
}

}  // namespace troupe::core
