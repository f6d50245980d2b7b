#include <sodium/utils.h>

#include "text/tokenizer/readers/json_sections.hpp"

namespace troupe::core::tokenization {
namespace {

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), nullptr, &size, nullptr, sodium_base64_VARIANT_ORIGINAL) != 0)
    throw ModelError("its precompiled_charsmap is not base64");
  bytes.resize(size);
  return bytes;
}

Normalizer read_replacement(JsonValue step) {
  const std::string content(step["content"].string());
  if (const auto text = step["pattern"].find("String"))
    return replace_text(std::string(text->string()), content);
  return replace_matches(Regex(step["pattern"]["Regex"].string()), content);
}

std::vector<Normalizer> normalizers_of(std::string_view type, JsonValue step) {
  if (type == "NFC") return {to_unicode_form(UnicodeForm::kNfc)};
  if (type == "NFD") return {to_unicode_form(UnicodeForm::kNfd)};
  if (type == "NFKC") return {to_unicode_form(UnicodeForm::kNfkc)};
  if (type == "NFKD") return {to_unicode_form(UnicodeForm::kNfkd)};
  if (type == "Lowercase") return {to_lowercase()};
  if (type == "StripAccents") return {replace_matches(Regex(R"(\p{M}+)"), "")};
  if (type == "Strip")
    return {strip_spaces(step["strip_left"].boolean(), step["strip_right"].boolean())};
  if (type == "Prepend") return {prepend(std::string(step["prepend"].string()))};
  if (type == "Replace") return {read_replacement(step)};
  if (type == "Precompiled")
    return {replace_by_table(from_base64(step["precompiled_charsmap"].string()))};
  if (type == "BertNormalizer") {
    const bool lowers_case = step["lowercase"].boolean();
    return bert_normalizers({.cleans = step["clean_text"].boolean(),
                             .sets_chinese_apart = step["handle_chinese_chars"].boolean(),
                             .strips_accents = step.flag("strip_accents", lowers_case),
                             .lowers_case = lowers_case});
  }
  throw unsupported("normalizer", type);
}

}  // namespace

void read_normalizer(JsonValue section, Parts& parts) {
  for_each_step(section, "normalizers", [&](std::string_view type, JsonValue step) {
    std::ranges::move(normalizers_of(type, step), std::back_inserter(parts.normalizers));
  });
}

}  // namespace troupe::core::tokenization
