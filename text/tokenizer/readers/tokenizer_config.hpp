#pragma once

#include <filesystem>

#include "text/tokenizer/readers/added_token_list.hpp"

namespace troupe::core::tokenization {

// Applies what transformers takes from a folder's tokenizer_config.json and
// special_tokens_map.json. Either may be missing.
void read_tokenizer_config(const std::filesystem::path& folder, AddedTokenList& added,
                           Parts& parts);

}  // namespace troupe::core::tokenization
