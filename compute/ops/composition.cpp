#include "compute/ops/composition.hpp"

namespace troupe::core {

Tensor result_of(const Kernel& kernel, const std::vector<Value>& inputs) {
  return kernel.evaluate(inputs).front().tensor();
}

void compute_into(const Kernel& kernel, std::vector<Value> inputs, Tensor& output) {
  if (output.size() == 0) return;
  std::vector<Value*> in;
  in.reserve(inputs.size());
  for (Value& input : inputs) in.push_back(&input);
  Value result = output;
  Value* const out[] = {&result};
  kernel.op().run(Inputs(in), Outputs(out));
}

}  // namespace troupe::core
