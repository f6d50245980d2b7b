#include "text/tokenizer/readers/json_sections.hpp"
#include "text/tokenizer/readers/readers.hpp"
#include "text/tokenizer/readers/tokenizer_config.hpp"

namespace troupe::core::tokenization {
namespace {

// A file may keep "truncation" and "padding" from training. How long a text may be is the caller's
// to decide, so those are not read.
AddedTokenList read_sections(JsonValue file, Parts& parts) {
  if (const auto section = file.find("normalizer")) read_normalizer(*section, parts);
  if (const auto section = file.find("pre_tokenizer")) read_pre_tokenizer(*section, parts);
  if (const auto section = file.find("post_processor")) read_post_processor(*section, parts);
  if (const auto section = file.find("decoder")) {
    read_decoder(*section, parts);
  } else {
    parts.decoding.rewrites = {join_with_spaces()};
  }
  read_model(file["model"], parts);

  AddedTokenList added(parts);
  if (const auto tokens = file.find("added_tokens"))
    tokens->for_each_item([&](JsonValue token) { added.add(read_added_token(token, false)); });
  return added;
}

AddedTokenList read_tokenizer_json(const std::filesystem::path& path, Parts& parts) {
  try {
    return read_sections(JsonFile(path).root(), parts);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace

Parts read_tokenizer_files(const std::filesystem::path& tokenizer_json) {
  Parts parts;
  AddedTokenList added = read_tokenizer_json(tokenizer_json, parts);
  read_tokenizer_config(tokenizer_json.parent_path(), added, parts);
  return parts;
}

}  // namespace troupe::core::tokenization
