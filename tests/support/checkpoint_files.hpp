#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/tensor.hpp"

// The bytes of small checkpoints.
namespace troupe::core {

struct TensorToWrite {
  std::string name;
  std::string type;  // as the file calls it, such as "BF16" or "Q4_K"
  std::vector<int64_t> shape;
  std::string bytes;

  // For a float32, float16, bfloat16, uint8 or float8 tensor.
  static TensorToWrite of(std::string name, const Tensor& tensor);
};

std::string safetensors_bytes(const std::vector<TensorToWrite>& tensors);
std::string safetensors_bytes(std::string_view header, std::string_view weights);

// `values` is an object of integers, floats, bools, strings and lists of one of those.
std::string gguf_bytes(const Json& values, const std::vector<TensorToWrite>& tensors);

}  // namespace troupe::core
