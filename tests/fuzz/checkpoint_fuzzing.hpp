#pragma once

#include "formats/checkpoint/checkpoint_weights.hpp"
#include "tests/fuzz/fuzzing.hpp"
#include "tests/support/files.hpp"

namespace troupe::core {

// The sanitizer does not watch mapped files, so this checks what a worker would read.
inline void expect_within_its_file(const Operand& operand) {
  const Weight* const root = operand->weight.get();
  for (const Weight* weight : with_sources({&root, 1})) {
    const FileWeight* in_file = FileWeight::behind(weight->stored);
    if (in_file == nullptr) continue;
    const std::span<const std::byte> file = in_file->file().bytes();
    const std::span<const std::byte> bytes = weight->stored.bytes();
    if (bytes.data() < file.data() || bytes.data() + bytes.size() > file.data() + file.size())
      throw std::logic_error("a weight lies outside its file");
  }
}

// Asks for each tensor in the shape that its header gives.
inline void take_every_tensor(const TensorList& list) {
  CheckpointWeights weights(list, {{"quant_method", "fp8"}, {"weight_block_size", {2, 4}}});
  for (const auto& [name, tensor] : list.tensors) {
    const Shape& shape = tensor.shape;
    try {
      if (name.ends_with("_blocks") && shape.rank() == 3)
        expect_within_its_file(
            weights.matrix(name.substr(0, name.rfind('_')), shape[0], shape[1] % 256 * 32)
                .packed());
      expect_within_its_file(weights.floats(name, shape));
      if (shape.rank() == 3)
        expect_within_its_file(
            weights.matrices(name, shape[0], shape[1], shape[2]).back().packed());
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace troupe::core
