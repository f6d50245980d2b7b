#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/mapped_file.hpp"
#include "base/tensor.hpp"

namespace troupe::core::onnx {

// The files beside a model that hold its weights, each mapped once.
class ExternalData {
 public:
  using Entries = std::map<std::string, std::string>;  // location, offset and length

  // With an empty path, there is no folder, and every tensor is refused.
  explicit ExternalData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // That of the path as given: in a Hugging Face cache, the folder of a link's target is no use.
  static std::filesystem::path folder_of(const std::filesystem::path& file);

  Tensor read(ElementType type, const Shape& shape, const Entries& entries);

 private:
  const std::shared_ptr<MappedFile>& open(const std::string& location);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, std::shared_ptr<MappedFile>> files_;
};

// Throws if these are the bytes of a Git LFS pointer, which stands in for a file not yet fetched.
void refuse_lfs_pointer(std::string_view bytes);

}  // namespace troupe::core::onnx
