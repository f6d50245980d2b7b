#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

std::string canonical_domain(std::string_view domain) {
  return std::string(domain == "ai.onnx" ? "" : domain);
}

Dim declared_size(int64_t size) {
  return size < 0 ? Dim::unknown() : Dim(size);
}

Dim declared_size(std::string_view name) {
  // Converters write these for any size, so two of them need not be equal. Symbols that begin
  // with a question mark are analysis's own.
  const bool placeholder = name.empty() || name.starts_with('?') || name == "-1" || name == "None";
  return placeholder ? Dim::unknown() : Dim::symbol(name);
}

Fact declared_sequence(const Fact& item) {
  if (!item.is_tensor() || item.may_be_none) return Fact::any();
  return Fact::sequence(item.type, item.shape, Dim::unknown());
}

Fact declared_optional(Fact content) {
  content.may_be_none = content.kind != FactKind::kAny;
  return content;
}

}  // namespace troupe::core::onnx
