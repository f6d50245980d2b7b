#pragma once

#include <cstddef>

// What rewrites make of a quantised product or convolution with constant weights:
//
//   Y = troupe.QuantizedLinear(X, packed, B, factors, shifts, weight zeros?, residual?)
//   Y = troupe.QuantizedConv(the same)
//   packed = troupe.PackBytes(matrices), or troupe.PackDepthwiseBytes(W, weight zeros?)
//
// The layers have the attributes `filter_shape` ([columns, depth] for a product), `x_zero`, and
// those of a Requantization: `y_type`, `y_zero`, `bounds`, and for the residual `residual_zero`,
// `residual_factor`, `result_factor` and `result_bounds`. A convolution has Conv's too, and
// `depthwise`; its X and Y are channels-last.
namespace troupe::core::quantized_layer {

enum Input : size_t { kX, kPacked, kBias, kFactors, kShifts, kWeightZeros, kResidual, kInputCount };

}  // namespace troupe::core::quantized_layer
