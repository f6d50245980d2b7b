#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/fact.hpp"
#include "graph/operation.hpp"

// An ONNX file as plain data, without what has no bearing on running or describing it.
namespace troupe::core::onnx {

inline constexpr int64_t kOldestIrVersion = 3;
inline constexpr int64_t kNewestIrVersion = 13;

// Numbered as in ONNX's AttributeProto.
enum class AttributeType : int32_t {
  kUntyped = 0,
  kFloat = 1,
  kInt = 2,
  kText = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kTexts = 8,
  kSparseTensor = 11,
  kType = 13,
};

// Stands for an attribute of the enclosing function.
struct Reference {
  std::string name;
  AttributeType type = AttributeType::kUntyped;
};

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;

// A Fact is a type. Lists of tensors, graphs and types, which no operator takes, are left out.
using AttributeValue = std::variant<Attribute, Subgraph, Reference, Fact>;
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

// The version of each domain. Here and in nodes, the standard domain is "", never "ai.onnx".
using Opsets = std::map<std::string, int64_t, std::less<>>;

struct Node {
  std::string type;
  std::vector<std::string> inputs;  // an omitted input or output has the empty name
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string domain;
  std::string overload;
  std::string name;
};

struct ValueInfo {
  std::string name;
  Fact type = Fact::any();
};

struct Initializer {
  std::string name;
  Tensor value;
};

struct Graph {
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;  // in any order
  std::string doc;
};

struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Graph body;                                // its inputs and outputs have no types
  std::vector<std::string> attribute_names;  // those without a default
  Attributes defaults;
  Opsets opsets;  // for a domain that is not here, the model's
};

struct Model {
  int64_t ir_version = kNewestIrVersion;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;

  std::string producer_name;
  std::string producer_version;
  std::string domain;
  int64_t version = 0;
  std::string doc;
  std::map<std::string, std::string> metadata;

  std::vector<std::filesystem::path> files;  // that it was read from; its own comes first
};

// A domain as this tree spells it.
std::string canonical_domain(std::string_view domain);

// A size as a file declares it, by number or by name. Placeholders such as -1 give unknown.
Dim declared_size(int64_t size);
Dim declared_size(std::string_view name);

// Types that Troupe has no values of, such as a sequence of sequences, give Fact::any().
Fact declared_sequence(const Fact& item);
Fact declared_optional(Fact content);

}  // namespace troupe::core::onnx
