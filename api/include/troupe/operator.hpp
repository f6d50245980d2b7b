#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "troupe/value.hpp"

namespace troupe {
namespace core {
struct PreparedOperator;
}

using Attribute = std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

// An ONNX operator with its attributes. Make one once and use it often.
class Operator {
 public:
  // Stays the same in later releases, so that attributes keep their meaning.
  static constexpr int kDefaultOpset = 27;

  // Throws for an unknown operator or a bad attribute.
  Operator(const std::string& type, const Attributes& attributes = {}, int output_count = 1,
           int opset = kDefaultOpset);

 private:
  friend core::Access;

  std::shared_ptr<const core::PreparedOperator> operator_;
};

// A Markdown table of the operators that there are.
std::string describe_operators();

}  // namespace troupe
