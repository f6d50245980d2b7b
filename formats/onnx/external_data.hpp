#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/model_file.hpp"

namespace troupe::core::onnx {

// Called with the location of each file of external data, before that is opened.
using FetchData = std::function<void(const std::filesystem::path& location)>;

// The files beside a model that hold its weights, each mapped once.
class ExternalData {
 public:
  using Entries = std::map<std::string, std::string>;  // location, offset and length

  // `source` is the file that refers to them. With an empty path, every tensor is refused.
  explicit ExternalData(std::filesystem::path source, FetchData fetch = {})
      : source_(std::move(source)), fetch_(std::move(fetch)) {}

  Tensor read(ElementType type, const Shape& shape, const Entries& entries);
  // Those that were read.
  std::vector<std::filesystem::path> files() const;

 private:
  const std::shared_ptr<ModelFile>& open(const std::string& location);

  std::filesystem::path source_;
  FetchData fetch_;
  std::map<std::filesystem::path, std::shared_ptr<ModelFile>> files_;
};

}  // namespace troupe::core::onnx
