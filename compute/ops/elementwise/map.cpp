// troupe.Map runs several element-wise steps on one block after another, so that only its inputs
// and its output pass through memory. Each step is the loop of the operator that it stands for.

#include "compute/ops/elementwise/map.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/type_dispatch.hpp"
#include "compute/kernels/byte_table.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class Map final : public Op {
 public:
  explicit Map(const Operation& operation)
      : input_count_(operation.integer("inputs")), steps_(map_instructions(operation)) {
    for (const MapInstruction& step : steps_) cost_each_ += step.row->cost;
    assign_blocks();
  }

  Facts infer(InputFacts in) const override {
    if (in.size() != input_count_)
      throw ModelError("it needs {} inputs, and has {}", input_count_, in.size());
    SymbolicShape shape = SymbolicShape::scalar();
    size_t arrays = 0;
    for (size_t i = 0; i < in.size(); ++i) {
      shape = broadcast(shape, in[i].shape);
      arrays += differ(in[i].shape.element_count(), 1) ? 1 : 0;
    }
    if (arrays > MapInstruction::kMostArrays)
      throw LimitError("at most {} of its inputs may have several elements",
                       MapInstruction::kMostArrays);
    check_types(in);
    return {{steps_.back().row->result, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor* arrays[MapInstruction::kMostArrays];
    size_t array_count = 0;
    for (size_t i = 0; i < in.size(); ++i)
      if (in[i].size() != 1) arrays[array_count++] = &in[i];
    const bool maps_bytes =
        array_count == 1 && arrays[0]->type() != kFloat32 && out[0].type() != kFloat32;
    if (maps_bytes && out[0].size() > 2 * kByteValues) return run_by_table(in, *arrays[0], out[0]);
    run_steps(in, {arrays, array_count}, out[0]);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return estimated_elements(out[0]) * std::ssize(steps_);
  }

 private:
  static constexpr int64_t kBlock = 512;
  static constexpr size_t kMostOperands = 3;

  void check_types(InputFacts in) const {
    for (const MapInstruction& step : steps_) {
      for (size_t k = 0; k < step.operands.size(); ++k) {
        const size_t value = step.operands[k];
        const ElementType type =
            value < input_count_ ? in[value].type : steps_[value - input_count_].row->result;
        if (type != (k == 0 ? step.row->first_operand : kFloat32)) refuse_type(type);
      }
    }
  }

  // A step takes the first block whose value nothing reads after it, so few blocks are ever used.
  // Floats cannot overwrite the bytes that they are made from.
  void assign_blocks() {
    std::vector<size_t> last_reader(steps_.size(), 0);
    for (size_t step = 0; step < steps_.size(); ++step)
      for (size_t value : steps_[step].operands)
        if (value >= input_count_)
          last_reader[value - input_count_] =
              step + (steps_[step].row->first_operand == kFloat32 ? 0 : 1);
    std::vector<size_t> busy_until(steps_.size(), 0);
    for (size_t step = 0; step < steps_.size(); ++step) {
      const auto free =
          std::ranges::find_if(busy_until, [&](size_t until) { return until <= step; });
      *free = last_reader[step];
      blocks_.push_back(free - busy_until.begin());
    }
  }

  // A function of one byte is computed once for each value.
  void run_by_table(Inputs in, const Tensor& x, Tensor& y) const {
    Tensor values(x.type(), {kByteValues});
    std::iota(values.mutable_data<uint8_t>(), values.mutable_data<uint8_t>() + kByteValues, 0);
    Tensor table(y.type(), {kByteValues});
    run_steps(in, std::array<const Tensor*, 1>{&values}, table);
    parallel_for(y.size(), kCostOfByte, [&](int64_t begin, int64_t end) {
      look_up_bytes(table.elements<uint8_t>().first<kByteValues>(),
                    x.elements<uint8_t>().subspan(begin, end - begin),
                    y.mutable_data<uint8_t>() + begin);
    });
  }

  // `arrays` stand for the inputs that have several elements.
  void run_steps(Inputs in, std::span<const Tensor* const> arrays, Tensor& out) const {
    map_rows(out, arrays, cost_each_, [&](const RowInput* rows, void* row, int64_t count) {
      RowInput inputs[MapInstruction::kMostInputs];
      for (size_t i = 0; i < in.size(); ++i)
        inputs[i] = in[i].size() == 1 ? RowInput{in[i].data(), 0} : *rows++;
      run_row(in, inputs, static_cast<std::byte*>(row), count);
    });
  }

  void run_row(Inputs in, const RowInput* inputs, std::byte* out, int64_t count) const {
    const auto width = [](ElementType type) { return type == kFloat32 ? sizeof(float) : 1; };
    alignas(Buffer::kAlignment) float scratch[MapInstruction::kMostSteps][kBlock];
    for (int64_t first = 0; first < count; first += kBlock) {
      const auto operand = [&](size_t value) -> RowInput {
        if (value >= input_count_) return {scratch[blocks_[value - input_count_]], 1};
        const RowInput& row = inputs[value];
        return {row.as<std::byte>() + first * row.step * width(in[value].type()), row.step};
      };
      for (size_t step = 0; step < steps_.size(); ++step) {
        RowInput operands[kMostOperands];
        std::ranges::transform(steps_[step].operands, operands, operand);
        void* results = scratch[blocks_[step]];
        if (step + 1 == steps_.size()) results = out + first * width(steps_[step].row->result);
        steps_[step].row->loop(operands, results, std::min(kBlock, count - first));
      }
    }
  }

  size_t input_count_;
  std::vector<MapInstruction> steps_;
  std::vector<size_t> blocks_;  // for each step
  double cost_each_ = 0;
};

}  // namespace

Operation map_operation(int64_t inputs, const std::vector<MapInstruction>& steps) {
  std::vector<std::string> names;
  std::vector<int64_t> operands;
  for (const MapInstruction& step : steps) {
    names.emplace_back(step.row->name);
    operands.insert(operands.end(), step.operands.begin(), step.operands.end());
  }
  return Operation::own("Map", {{"inputs", inputs}, {"steps", names}, {"operands", operands}});
}

std::vector<MapInstruction> map_instructions(const Operation& operation) {
  const int64_t inputs = operation.integer("inputs");
  const std::vector<std::string> names = operation.texts("steps");
  if (inputs < 1 || std::cmp_greater(inputs, MapInstruction::kMostInputs) || names.empty() ||
      names.size() > MapInstruction::kMostSteps)
    throw ModelError("it cannot have {} inputs and {} steps", inputs, names.size());

  const std::vector<int64_t> operands = operation.integers("operands");
  auto next = operands.begin();
  std::vector<MapInstruction> steps;
  for (const std::string& name : names) {
    MapInstruction step = {find_float_row(name)};
    if (step.row == nullptr) throw ModelError("there is no step {}", name);
    for (int k = 0; k < step.row->operands; ++k, ++next) {
      if (next == operands.end() || *next < 0 || *next >= inputs + std::ssize(steps))
        throw ModelError("step {} ({}) lacks an operand", steps.size(), name);
      step.operands.push_back(*next);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

void add_map_ops(OpTable& table) {
  table.add<Map>("troupe.Map", {.inputs = {1, OpSpec::kMany}, .traits = kElementwise | kInPlace});
}

}  // namespace troupe::core
