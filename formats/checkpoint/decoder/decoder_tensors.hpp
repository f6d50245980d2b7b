#pragma once

#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "formats/checkpoint/checkpoint_weights.hpp"

namespace troupe::core {

// The names that one tensor, or one module, has in different checkpoints. The first is the usual
// one in safetensors, and the last is the usual one in a GGUF.
using Names = std::vector<std::string>;

// All nodes that read one of these share its weights.
struct PackedMatrix {
  explicit PackedMatrix(const Matrix& matrix)
      : packed(matrix.packed()), outputs(matrix.row_count()) {}

  Operand packed;
  int64_t outputs;
};

struct Projection {
  Matrix matrix;
  Tensor bias;  // null if there is none

  Projection rows(int64_t first, int64_t count) const;
};

// The tensors of the text model, or of one of its layers.
class DecoderTensors {
 public:
  DecoderTensors(CheckpointWeights& weights, bool is_gguf);
  DecoderTensors of_layer(int64_t layer) const;
  // Those beside the text model, such as the matrix of its logits.
  DecoderTensors outer() const;

  bool is_gguf() const { return is_gguf_; }
  CheckpointWeights& weights() const { return *weights_; }

  bool has(const Names& names, const std::string& suffix = ".weight") const;
  // The whole name of the first that is there, or else of the usual one.
  std::string find(const Names& names, const std::string& suffix = ".weight") const;

  Tensor read(const Names& names, const Shape& shape, const std::string& suffix = ".weight") const;
  Matrix matrix(const Names& names, int64_t outputs, int64_t inputs) const;
  Projection projection(const Names& names, int64_t outputs, int64_t inputs) const;

  // A tensor that nothing has used stands for arithmetic that is missing. `is_spare` is given the
  // layer and the rest of the name.
  void refuse_unused(FunctionRef<bool(int64_t, std::string_view)> is_spare) const;

 private:
  std::string layers_prefix() const { return prefix_ + (is_gguf_ ? "blk." : "layers."); }

  CheckpointWeights* weights_;
  bool is_gguf_;
  std::string prefix_;
};

}  // namespace troupe::core
