#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "compute/kernels/broadcast.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

// out[i] = function(in[i]...), vectorised. `out` may be one of the inputs.
template <class T, class Function, class... In>
void combine_units(T* out, int64_t count, const Function& function, const In*... in) {
  const RowInput operands[] = {{in, 1}...};
  map_row<T, In...>(operands, out, count, function);
}

// One entry of a recurrent layer's `activations`, with its parameters and the layer's `clip`.
struct GateFunction {
  enum class Kind {
    kSigmoid,
    kTanh,
    kRelu,
    kSoftsign,
    kSoftplus,
    kLeakyRelu,
    kThresholdedRelu,
    kElu,
    kAffine,
    kScaledTanh,
    kHardSigmoid,
  };

  Kind kind;
  float alpha = 0;
  float beta = 0;
  float clip = std::numeric_limits<float>::infinity();

  // As many for each direction as there are defaults.
  static std::vector<GateFunction> read(const Operation& operation, int64_t directions,
                                        const std::vector<std::string>& defaults);

  // In place, for float and double.
  template <class T>
  void apply(T* units, int64_t count) const;
};

}  // namespace troupe::core
