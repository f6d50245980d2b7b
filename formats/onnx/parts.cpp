#include "formats/onnx/parts.hpp"

namespace troupe::core::onnx {
namespace {

int64_t parts_of_text(const std::string& text) {
  constexpr int64_t kBytesPerPart = 64;
  return 1 + std::ssize(text) / kBytesPerPart;
}

int64_t parts_of_texts(const std::vector<std::string>& texts) {
  int64_t parts = 0;
  for (const std::string& text : texts) parts += parts_of_text(text);
  return parts;
}

}  // namespace

int64_t parts_of(const AttributeValue& value) {
  const auto* plain = std::get_if<Attribute>(&value);
  if (const auto* text = std::get_if<std::string>(plain)) return parts_of_text(*text);
  if (const auto* texts = std::get_if<std::vector<std::string>>(plain))
    return 1 + parts_of_texts(*texts);
  if (const auto* integers = std::get_if<std::vector<int64_t>>(plain)) return 1 + integers->size();
  if (const auto* reals = std::get_if<std::vector<float>>(plain)) return 1 + reals->size();
  return 1;
}

int64_t parts_of(const Node& node) {
  int64_t parts = parts_of_text(node.domain + node.type + node.overload) +
                  parts_of_texts(node.inputs) + parts_of_texts(node.outputs);
  for (const auto& [name, value] : node.attributes) parts += parts_of_text(name) + parts_of(value);
  return parts;
}

}  // namespace troupe::core::onnx
