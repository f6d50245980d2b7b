#pragma once

#include <functional>
#include <vector>

#include "base/value.hpp"
#include "formats/onnx/model.hpp"

// Loop, Scan and SequenceMap as native loops, for the plain evaluator.
namespace troupe::core {

using Values = std::vector<Value>;

struct PlainBody {
  std::vector<onnx::ValueInfo> inputs;
  std::vector<onnx::ValueInfo> outputs;
  std::function<Values(const Values&)> run;
};

Values plain_loop(const PlainBody& body, const Values& inputs);
Values plain_scan(const PlainBody& body, const Values& inputs, const Operation& operation);
Values plain_map(const PlainBody& body, const Values& inputs);

}  // namespace troupe::core
