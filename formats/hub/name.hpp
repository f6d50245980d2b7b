#pragma once

#include <optional>
#include <string>

namespace troupe::core::hub {

// "owner/name", or "owner/name:TAG" for one of its GGUF files.
struct Name {
  std::string repository;
  std::string tag;

  // Nothing if the hub allows no such name, or if it looks like the path of a model's file.
  static std::optional<Name> parse(const std::string& text);
};

}  // namespace troupe::core::hub
