// ONNX Runtime's operators on quantised tensors. Rewrites fuse what they expand to, so they need no
// kernels of their own.

#include "compute/ops/microsoft/quantized_forms.hpp"

#include <algorithm>

#include "compute/kernel.hpp"
#include "compute/ops/microsoft/unsupported.hpp"

namespace troupe::core {
namespace {

// Its functions take and give the numbers of values. A quantised tensor is followed by its scale
// and its zero point.
class QuantizedForm {
 public:
  QuantizedForm(const Operation& operation, std::span<const ElementType> inputs)
      : operation_(operation), types_(inputs), next_value_(std::ssize(inputs)) {}

  Expansion expand(void (QuantizedForm::*form)()) && {
    (this->*form)();
    return std::move(expansion_);
  }

  void unary() { quantize(add(float_twin(), {dequantize(0)}), 3, types_[0]); }

  void binary() { quantize(add(float_twin(), {dequantize(0), dequantize(3)}), 6, types_[0]); }

  void pool() {
    refuse_attributes(operation_, {"channels_last"});
    unary();
  }

  void softmax() {
    const auto opset = std::clamp<int64_t>(operation_.integer("opset"), 1, kNewestOpset);
    const Operation twin = {.type = "Softmax",
                            .attributes = {{"axis", operation_.integer("axis", -1)}},
                            .version = static_cast<int>(opset)};
    quantize(add(twin, {dequantize(0)}), 3, types_[0]);
  }

  void where() { quantize(add(float_twin(), {0, dequantize(1), dequantize(4)}), 7, types_[1]); }

  void concat() {
    if (types_.size() % 3 != 2) throw ModelError("each input needs a scale and a zero point");
    std::vector<int> parts;
    for (int part = 2; part < std::ssize(types_); part += 3) parts.push_back(dequantize(part));
    quantize(add(float_twin(), parts), 0, types_[2]);
  }

  void gemm() {
    Operation twin = {"Gemm", operation_.attributes};
    twin.attributes["beta"] = operation_.real("alpha", 1);
    const int product =
        add(twin, {dequantize(0), dequantize(3, operation_.flag("transB") ? 0 : 1), bias(6)});
    if (given(7) != Expansion::kAbsent) quantize(product, 7, types_[0]);
  }

  void convolution() {
    quantize(add(float_twin(), {dequantize(0), dequantize(3, 0), bias(8)}), 6, kUint8);
  }

  void matrix_product() {
    quantize(add(float_twin(), {dequantize(0), dequantize(3, -1)}), 6, kUint8);
  }

  void standard_twin() { add({operation_.type, operation_.attributes}, {0, 1, given(2)}); }

  void product_to_float() {
    scale_product(add({"MatMulInteger"}, {0, 1, given(4), given(5)}), 2, 3, 6);
  }

  void dynamic_product() {
    const int bytes = add({.type = "DynamicQuantizeLinear", .output_count = 3}, {0});
    scale_product(add({"MatMulInteger"}, {bytes, 1, bytes + 2, given(3)}), bytes + 1, 2, 4);
  }

 private:
  // Gives its first output.
  int add(Operation operation, std::vector<int> operands) {
    const int first = next_value_;
    next_value_ += operation.output_count;
    expansion_.steps.push_back({std::move(operation), std::move(operands)});
    return first;
  }

  int given(int input) const {
    return input < std::ssize(types_) && types_[input] != kUndefined ? input : Expansion::kAbsent;
  }

  Operation float_twin() const {
    Operation twin = {operation_.type.substr(std::string_view("QLinear").size()),
                      operation_.attributes};
    twin.attributes.erase("channels_last");
    return twin;
  }

  int cast(int value, ElementType type) {
    return add({"Cast", {{"to", static_cast<int64_t>(type)}}}, {value});
  }

  int dequantize(int input, int64_t axis = 1) {
    return add({"DequantizeLinear", {{"axis", axis}}}, {input, input + 1, given(input + 2)});
  }

  // Into the zero point's type, if there is one.
  void quantize(int value, int scale, ElementType fallback) {
    const int zero = given(scale + 1);
    const ElementType type = zero != Expansion::kAbsent ? types_[zero] : fallback;
    add({"QuantizeLinear", {{"output_dtype", static_cast<int64_t>(type)}}}, {value, scale, zero});
  }

  // Its unit is the product of the scales of the first two operands.
  int bias(int input) {
    if (given(input) == Expansion::kAbsent) return Expansion::kAbsent;
    return add({"Mul"}, {cast(input, kFloat32), add({"Mul"}, {1, 4})});
  }

  void scale_product(int sums, int left_scale, int right_scale, int addend) {
    const int unit = add({"Mul"}, {cast(left_scale, kFloat32), cast(right_scale, kFloat32)});
    int result = add({"Mul"}, {cast(sums, kFloat32), unit});
    if (given(addend) != Expansion::kAbsent)
      result = add({"Add"}, {result, cast(addend, kFloat32)});
    cast(result, types_[right_scale]);
  }

  const Operation& operation_;
  std::span<const ElementType> types_;
  int next_value_;
  Expansion expansion_;
};

struct NamedForm {
  std::string_view name;
  void (QuantizedForm::*form)();
  OpSpec::Range inputs;
};

constexpr NamedForm kExtraForms[] = {
    {"DequantizeLinear", &QuantizedForm::standard_twin, {2, 3}},
    {"DynamicQuantizeMatMul", &QuantizedForm::dynamic_product, {3, 5}},
    {"MatMulIntegerToFloat", &QuantizedForm::product_to_float, {4, 7}},
    {"QGemm", &QuantizedForm::gemm, {6, 9}},
    {"QLinearAdd", &QuantizedForm::binary, {7, 8}},
    {"QLinearAveragePool", &QuantizedForm::pool, {4, 5}},
    {"QLinearConcat", &QuantizedForm::concat, {5, OpSpec::kMany}},
    {"QLinearGlobalAveragePool", &QuantizedForm::pool, {5, 5}},
    {"QLinearLeakyRelu", &QuantizedForm::unary, {4, 5}},
    {"QLinearMul", &QuantizedForm::binary, {7, 8}},
    {"QLinearReduceMean", &QuantizedForm::unary, {4, 5}},
    {"QLinearSigmoid", &QuantizedForm::unary, {4, 5}},
    {"QLinearSoftmax", &QuantizedForm::softmax, {5, 5}},
    {"QLinearWhere", &QuantizedForm::where, {9, 9}},
    {"QuantizeLinear", &QuantizedForm::standard_twin, {2, 3}},
};

const NamedForm* extra_form(const Operation& operation) {
  const NamedForm* found = std::ranges::find(kExtraForms, operation.type, &NamedForm::name);
  return operation.domain == "com.microsoft" && found != std::end(kExtraForms) ? found : nullptr;
}

class ExpandedOperator final : public Op {
 public:
  explicit ExpandedOperator(Operation operation) : operation_(std::move(operation)) {}

  Facts infer(InputFacts in) const override {
    Facts facts;
    std::vector<ElementType> types;
    for (size_t i = 0; i < in.size(); ++i) {
      facts.push_back(in[i]);
      types.push_back(in.has(i) ? in[i].type : kUndefined);
    }
    const auto infer_step = [](const Operation& step, const Facts& operands) {
      return Kernel(step).infer(operands);
    };
    const Fact y = expand_quantized(operation_, types)->evaluate(facts, Fact::none(), infer_step);
    return {{y.type, y.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    std::vector<Value> values;
    std::vector<ElementType> types;
    for (size_t i = 0; i < in.size(); ++i) {
      values.push_back(in.value(i));
      types.push_back(in.has(i) ? in[i].type() : kUndefined);
    }
    const auto run_step = [](const Operation& step, const std::vector<Value>& operands) {
      return Kernel(step).evaluate(operands);
    };
    const Value y = expand_quantized(operation_, types)->evaluate(values, Value(), run_step);
    copy_elements(y.tensor(), 0, out[0], 0, out[0].size());
  }

 private:
  Operation operation_;
};

}  // namespace

std::optional<Expansion> expand_quantized(const Operation& operation,
                                          std::span<const ElementType> inputs) {
  if (operation.is("QLinearConv"))
    return QuantizedForm(operation, inputs).expand(&QuantizedForm::convolution);
  if (operation.is("QLinearMatMul"))
    return QuantizedForm(operation, inputs).expand(&QuantizedForm::matrix_product);
  const NamedForm* extra = extra_form(operation);
  if (extra == nullptr) return std::nullopt;
  if (std::ssize(inputs) < extra->inputs.least)
    throw ModelError("it needs at least {} inputs, and has {}", extra->inputs.least, inputs.size());
  return QuantizedForm(operation, inputs).expand(extra->form);
}

void add_quantized_form_ops(OpTable& table) {
  // Zero points may be omitted between other inputs, so the expansion counts them.
  for (const NamedForm& extra : kExtraForms)
    table.add<ExpandedOperator>("com.microsoft." + std::string(extra.name),
                                {.inputs = {2, extra.inputs.most}});
}

}  // namespace troupe::core
