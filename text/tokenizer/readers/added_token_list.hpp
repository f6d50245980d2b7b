#pragma once

#include <map>
#include <string>

#include "text/tokenizer/pipeline.hpp"
#include "text/tokenizer/readers/json_value.hpp"

namespace troupe::core::tokenization {

// From a token's text, or from an object with its "content" and its flags.
AddedToken read_added_token(JsonValue token, bool is_special);

// Numbers added tokens as the tokenizers library does, whatever ids a file gives them: by the
// model's vocabulary, and else in the order in which they come.
class AddedTokenList {
 public:
  explicit AddedTokenList(Parts& parts) : parts_(parts), next_id_(parts.vocabulary->size()) {}

  // One that is there already keeps its id and takes the new flags.
  void add(AddedToken token);
  AddedToken* find(std::string_view text);

 private:
  Parts& parts_;
  TokenId next_id_;
  std::map<std::string, size_t, std::less<>> indices_;
};

}  // namespace troupe::core::tokenization
