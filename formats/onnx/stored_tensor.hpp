#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/tensor.hpp"

// Tensors as ONNX lays them out in files: little-endian, with narrow types packed.
namespace troupe::core::onnx {

// A tensor up to this size is copied out of its file, so analysis can read it at any offset.
inline constexpr size_t kLargestCopiedTensor = 4096;

size_t stored_size(ElementType type, const Shape& shape);

// The tensor that `bytes` hold. It points into `owner` where it can; without one it is a copy.
Tensor tensor_from_stored(ElementType type, const Shape& shape, std::string_view bytes,
                          std::shared_ptr<Buffer> owner);
std::string stored_bytes(const Tensor& tensor);

}  // namespace troupe::core::onnx
