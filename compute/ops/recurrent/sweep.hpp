#pragma once

#include <cstdint>
#include <vector>

#include "compute/op.hpp"
#include "compute/ops/recurrent/gate_math.hpp"

namespace troupe::core {

// The attributes of RNN, GRU and LSTM.
struct RecurrentLayer {
  enum class Cell { kPlain, kGru, kLstm };
  enum class Direction { kForward, kReverse, kBoth };
  enum Input : size_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

  Cell cell;
  Direction direction;
  bool batch_first;
  bool linear_before_reset;
  bool input_forget;
  std::vector<GateFunction> functions;  // those of each direction in turn

  int64_t directions() const { return direction == Direction::kBoth ? 2 : 1; }
  int64_t gates() const { return cell == Cell::kLstm ? 4 : (cell == Cell::kGru ? 3 : 1); }
};

// Float32 weights [directions, gates * hidden, depth] as right operands of products, with each gate
// in panels of its own: [directions, gates, panel, depth, kPanelWidth]. They may be unaligned.
void pack_gates(const Tensor& weights, Tensor& packed);

// Runs one direction over all steps, and writes its part of each output. `w` and `r` stand for
// those inputs: packed if they are float32, and as in ONNX if float64.
void sweep_direction(const RecurrentLayer& layer, int64_t direction, Inputs in, const Tensor& w,
                     const Tensor& r, Outputs out);

}  // namespace troupe::core
