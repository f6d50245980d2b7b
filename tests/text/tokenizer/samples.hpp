#pragma once

#include <filesystem>
#include <string>

#include "text/tokenizer/tokenizer.hpp"

namespace troupe::core {

using Ids = std::vector<int64_t>;

inline std::filesystem::path sample_tokenizer_file(const std::string& name) {
  return TROUPE_TEST_DATA "/tokenizers/" + name + ".json";
}

inline Tokenizer sample_tokenizer(const std::string& name) {
  return Tokenizer::load(sample_tokenizer_file(name));
}

constexpr const char* kSampleTokenizers[] = {"byte_level", "sentence_piece", "unigram",
                                             "word_piece"};

}  // namespace troupe::core
