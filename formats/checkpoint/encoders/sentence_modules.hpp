#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "formats/checkpoint/tensor_list.hpp"
#include "graph/operation.hpp"

// The steps by which sentence-transformers turns a sequence's vectors into one.
namespace troupe::core {

// In the order in which the old flags of a pooling's settings join their results.
enum class Pooling { kFirst, kMaximum, kMean, kSumOverRoot, kWeightedMean, kLast };

struct DenseModule {
  std::string folder;
  int64_t outputs;
  bool has_bias;
  Operation activation;
};

struct NormalizeModule {};

struct SentenceModules {
  std::vector<Pooling> poolings;  // their results are joined
  std::vector<std::variant<DenseModule, NormalizeModule>> steps;
  int64_t kept_columns = 0;  // 0 for all

  // Of the embedding, for tokens' vectors of this width.
  int64_t width(int64_t token_width) const;
};

// From modules.json, beside the model's file. Nothing unless it names a pooling. The modules' files
// join `list`, and so do their tensors, each below its module's folder.
std::optional<SentenceModules> read_sentence_modules(const std::filesystem::path& model_file,
                                                     TensorList& list);

}  // namespace troupe::core
