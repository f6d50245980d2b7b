#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "formats/checkpoint/tensor_list.hpp"

namespace troupe::core {

// The header of one GGUF file. No weight is read.
class Gguf {
 public:
  // Whether the path is a file that starts as a GGUF does, or is named as one.
  static bool is_one(const std::filesystem::path& path);

  explicit Gguf(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_->path(); }

  std::vector<std::string> keys() const;
  // A number, bool, string or list of them; null if the key is absent. It is read on each call, so
  // a vocabulary costs nothing until it is asked for. Strings hold the file's bytes as they are.
  Json value(std::string_view key) const;

  // Those of this file, and of the others if it is the first of a split set.
  TensorList tensors() const;

 private:
  void read_header();
  void add_own_tensors(TensorList& list) const;
  int64_t count_named(std::string_view key, int64_t fallback) const;

  std::shared_ptr<ModelFile> file_;
  // Each from its type on.
  std::map<std::string, std::span<const std::byte>, std::less<>> values_;
  uint64_t tensor_count_ = 0;
  std::span<const std::byte> after_values_;
};

}  // namespace troupe::core
