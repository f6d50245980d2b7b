#include "formats/hub/name.hpp"

#include <regex>

namespace troupe::core::hub {

std::optional<Name> Name::parse(const std::string& text) {
  static const std::regex kName(R"((\w[\w.-]{0,95}/\w[\w.-]{0,95})(?::([\w.-]{1,128}))?)");
  // The cache spells a slash as two dashes.
  static const std::regex kForbidden(R"(--|\.\.)");
  // A mistyped path is not told to the hub.
  static const std::regex kFile(R"(\.(onnx|onnxtxt|ort|gguf|safetensors|json|mindir|pb|bin|pt)$)",
                                std::regex::icase);
  std::smatch parts;
  if (!std::regex_match(text, parts, kName) || std::regex_search(text, kForbidden))
    return std::nullopt;
  if (!parts[2].matched && std::regex_search(text, kFile)) return std::nullopt;
  return Name{parts[1], parts[2]};
}

}  // namespace troupe::core::hub
