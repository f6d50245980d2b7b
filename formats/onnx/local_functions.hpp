#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/onnx/model.hpp"
#include "graph/function_builder.hpp"
#include "graph/program.hpp"

namespace troupe::core::onnx {

// Attributes with their references followed. They point into the model.
using Bindings = std::map<std::string_view, const AttributeValue*>;

// A definition with all that a call fixes at load. Each becomes one function of the program.
struct Instance {
  const Function* definition;
  Bindings attributes;        // without the defaults
  std::vector<bool> omitted;  // for each input
  int32_t first_call;         // for messages; it is no part of the instance's identity
  FunctionId id = kNoFunction;
};

// A model's own functions, and the work list of their instances that are yet to be lowered.
class LocalFunctions {
 public:
  explicit LocalFunctions(const Model& model);

  // By "domain.Name" or "domain.Name:overload". Null if there is none.
  const Function* find(const std::string& name) const;

  // The function that stands for an instance. A new one is reserved in `program`, and pending.
  FunctionId instantiate(Instance instance, Program& program);
  std::optional<Instance> take_pending();

 private:
  size_t number_of(const AttributeValue& value);

  std::unordered_map<std::string, const Function*> definitions_;
  std::unordered_map<std::string, FunctionId> instances_;
  std::deque<Instance> pending_;
  // Equal values have one number, and a value that is handed down many calls is read only once.
  std::unordered_map<std::string, size_t> numbers_by_content_;
  std::unordered_map<const AttributeValue*, size_t> numbers_;
};

std::string qualified_name(std::string_view domain, std::string_view name,
                           std::string_view overload);

}  // namespace troupe::core::onnx
