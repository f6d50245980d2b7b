#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/mapped_file.hpp"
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

// The files beside a model that hold its weights, each mapped once.
class ExternalData {
 public:
  using Entries = std::map<std::string, std::string>;  // location, offset and length

  // With an empty path, there is no folder, and every tensor is refused.
  explicit ExternalData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Tensor read(ElementType type, const Shape& shape, const Entries& entries);

 private:
  const std::shared_ptr<MappedFile>& open(const std::string& location);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, std::shared_ptr<MappedFile>> files_;
};

// Throws if these are the bytes of a Git LFS pointer, which stands in for a file not yet fetched.
void refuse_lfs_pointer(std::string_view bytes);

}  // namespace troupe::core::onnx
