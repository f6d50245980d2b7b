#include "text/tokenizer/readers/tokenizer_config.hpp"

#include "base/error.hpp"
#include "base/parse_number.hpp"
#include "base/printable.hpp"

namespace troupe::core::tokenization {
namespace {

// The classes of transformers that obey add_bos_token and add_eos_token. To the others,
// tokenizer.json says it all.
constexpr std::string_view kReframingClasses[] = {"Llama", "CodeLlama", "Gemma", "GPTNeoX",
                                                  "Cohere"};

struct TokenizerConfig {
  std::optional<std::map<int64_t, AddedToken>> tokens_by_id;
  std::map<std::string, AddedToken> named;
  std::vector<AddedToken> unnamed;
  std::optional<bool> adds_begin;
  std::optional<bool> adds_end;
};

void read_special_tokens(JsonValue file, TokenizerConfig& config) {
  const auto name_token = [&](std::string_view name, JsonValue token) {
    if (token.is_string() || token.is_object())
      config.named[std::string(name)] = read_added_token(token, true);
  };
  file.for_each_member([&](std::string_view name, JsonValue value) {
    if (name.ends_with("_token")) name_token(name, value);
    if (name != "additional_special_tokens" && name != "extra_special_tokens") return;
    if (value.is_object()) value.for_each_member(name_token);
    if (value.is_list())
      value.for_each_item(
          [&](JsonValue token) { config.unnamed.push_back(read_added_token(token, true)); });
  });
}

std::map<int64_t, AddedToken> read_tokens_by_id(JsonValue decoder) {
  std::map<int64_t, AddedToken> tokens;
  decoder.for_each_member([&](std::string_view key, JsonValue token) {
    const std::optional<int64_t> id = parse_number<int64_t>(key);
    if (!id)
      throw ModelError("added_tokens_decoder has \"{}\" where an id belongs", printable(key));
    tokens[*id] = read_added_token(token, false);
  });
  return tokens;
}

void read_settings(JsonValue file, TokenizerConfig& config) {
  read_special_tokens(file, config);
  if (const auto decoder = file.find("added_tokens_decoder"))
    config.tokens_by_id = read_tokens_by_id(*decoder);

  const std::optional<JsonValue> its_class = file.find("tokenizer_class");
  const auto is_its_class = [&](std::string_view family) {
    return its_class->string().starts_with(std::string(family) + "Tokenizer");
  };
  if (its_class && std::ranges::none_of(kReframingClasses, is_its_class)) return;
  if (const auto adds = file.find("add_bos_token")) config.adds_begin = adds->boolean();
  if (const auto adds = file.find("add_eos_token")) config.adds_end = adds->boolean();
}

template <class Read>
void read_if_there(const std::filesystem::path& path, const Read& read, TokenizerConfig& config) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return;
  try {
    read(JsonFile(path).root(), config);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

void add_tokens(const TokenizerConfig& config, AddedTokenList& added) {
  if (config.tokens_by_id)
    for (const auto& [id, token] : *config.tokens_by_id) added.add(token);
  const auto add_if_new = [&](const AddedToken& token) {
    if (added.find(token.text) == nullptr) added.add(token);
  };
  // New tokens are numbered in this order.
  for (const char* name :
       {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"})
    if (config.named.contains(name)) add_if_new(config.named.at(name));
  for (const auto& [name, token] : config.named) add_if_new(token);
  for (const AddedToken& token : config.unnamed) add_if_new(token);
}

// Where the config is silent about one end, that stays as tokenizer.json has it.
std::optional<TokenId> framing_token(std::optional<bool> is_added, const AddedToken* token,
                                     const FramePart& present) {
  if (!is_added)
    return present.kind == FramePart::Kind::kToken ? std::optional(present.id) : std::nullopt;
  return *is_added && token != nullptr ? std::optional(token->id) : std::nullopt;
}

}  // namespace

void read_tokenizer_config(const std::filesystem::path& folder, AddedTokenList& added,
                           Parts& parts) {
  TokenizerConfig config;
  read_if_there(folder / "tokenizer_config.json", read_settings, config);
  // That file is from before the config listed every added token.
  if (!config.tokens_by_id)
    read_if_there(folder / "special_tokens_map.json", read_special_tokens, config);

  add_tokens(config, added);
  for (const auto& [name, token] : config.named)
    if (!token.text.empty()) parts.named_tokens[name] = token.text;
  if (!config.adds_begin && !config.adds_end) return;
  const Frame& present = parts.frames.single;
  parts.frames = frames_between(
      framing_token(config.adds_begin, added.find(config.named["bos_token"].text), present.front()),
      framing_token(config.adds_end, added.find(config.named["eos_token"].text), present.back()));
}

}  // namespace troupe::core::tokenization
