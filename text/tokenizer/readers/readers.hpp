#pragma once

#include <filesystem>

#include "text/tokenizer/pipeline.hpp"

namespace troupe::core::tokenization {

// A tokenizer.json, with what the files beside it add.
Parts read_tokenizer_files(const std::filesystem::path& tokenizer_json);
Parts read_gguf_vocabulary(const std::filesystem::path& gguf);

}  // namespace troupe::core::tokenization
