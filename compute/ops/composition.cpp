#include "compute/ops/composition.hpp"

#include "compute/pointers_to.hpp"

namespace troupe::core {

Tensor result_of(const Kernel& kernel, const std::vector<Value>& inputs) {
  return kernel.evaluate(inputs).front().tensor();
}

void compute_into(const Kernel& kernel, std::vector<Value> inputs, Tensor& output) {
  if (output.size() == 0) return;
  Value result = output;
  Value* const out[] = {&result};
  kernel.op().run(Inputs(pointers_to(inputs)), Outputs(out));
}

}  // namespace troupe::core
