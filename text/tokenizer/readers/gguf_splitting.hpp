#pragma once

#include <string_view>
#include <vector>

namespace troupe::core::tokenization {

// A GGUF does not store how its byte-level vocabulary splits text, only a name for that.
struct NamedSplitting {
  std::vector<std::string_view> names;
  std::vector<std::string_view> patterns;  // each splits what the one before has left
  bool takes_whole_words = false;
  bool adds_begin = false;  // unless the file says
};

// Throws if there is none of that name.
const NamedSplitting& splitting_named(std::string_view name);

}  // namespace troupe::core::tokenization
