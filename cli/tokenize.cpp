#include <fstream>
#include <iterator>

#include <fmt/format.h>

#include "base/error.hpp"
#include "cli/commands.hpp"

namespace troupe::cli {
namespace {

// It may be a pipe, which cannot be mapped.
std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    throw core::InputError("cannot read {}: {}", path.string(),
                           std::generic_category().message(file ? EISDIR : errno));
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

void tokenize(const Arguments& arguments) {
  const TokenizeArguments& given = arguments.tokenizing;
  const bool is_chat = !given.chat_file.empty();
  const std::string text = contents_of(is_chat ? given.chat_file : given.text_file);
  const Tokenizer tokenizer = Tokenizer::load(arguments.model);
  const std::vector<TextPiece> pieces =
      is_chat ? ChatTemplate::load(arguments.model, tokenizer).render(text)
              : std::vector{TextPiece{text, true}};
  const TokenIds ids =
      tokenizer.encode(pieces, {.add_special_tokens = !is_chat && !given.adds_no_special});
  fmt::print("{}\n", fmt::join(ids, " "));
}

}  // namespace troupe::cli
