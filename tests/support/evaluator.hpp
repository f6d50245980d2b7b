#pragma once

#include <functional>
#include <vector>

#include "base/value.hpp"
#include "formats/onnx/model.hpp"

namespace troupe::core {

using KernelObserver = std::function<void(const Operation&, const std::vector<Value>& inputs,
                                          const std::vector<Value>& outputs)>;

// What a well-formed model means, written to be plainly right: it walks the syntax tree by native
// recursion, and shares only the kernels with the runtime. `inputs` are for the model's inputs
// that have no initializer. `observer` sees every run of a kernel.
std::vector<Value> evaluate_plainly(const onnx::Model& model, const std::vector<Value>& inputs,
                                    const KernelObserver& observer = {});

}  // namespace troupe::core
