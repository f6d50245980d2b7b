#include <algorithm>
#include <set>

#include <utf8proc.h>

#include "base/utf32.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

enum class LetterCase { kUnchanged, kLower, kUpper };

char32_t in_case(char32_t character, LetterCase wanted) {
  if (wanted == LetterCase::kLower) return utf8proc_tolower(character);
  // Unicode maps it to two letters or none; utf8proc departs from that.
  if (character == U'ß') return character;
  return utf8proc_toupper(character);
}

std::string in_case(std::string text, LetterCase wanted) {
  if (wanted == LetterCase::kUnchanged) return text;
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) {
    for (char& letter : text) letter = static_cast<char>(in_case(letter, wanted));
    return text;
  }
  std::u32string characters = to_utf32(text);
  if (to_utf8(characters) != text) throw InputError("a string is not valid UTF-8");
  for (char32_t& character : characters) character = in_case(character, wanted);
  return to_utf8(characters);
}

// Only in these languages does a letter, the i, have other cases than elsewhere.
void refuse_turkic(const std::string& locale) {
  constexpr std::string_view kLanguages[] = {"az", "crh", "ku", "tr", "tt"};
  if (std::ranges::count(kLanguages, locale.substr(0, locale.find_first_of("_-.@"))) > 0)
    throw ModelError("the locale \"{}\" is not supported", locale);
}

class StringNormalizer final : public Op {
 public:
  explicit StringNormalizer(const Operation& operation)
      : output_case_(static_cast<LetterCase>(
            operation.choice("case_change_action", {"NONE", "LOWER", "UPPER"}))),
        compared_case_(operation.flag("is_case_sensitive") ? LetterCase::kUnchanged
                                                           : LetterCase::kLower) {
    refuse_turkic(operation.text("locale", ""));
    for (const std::string& word : operation.texts("stopwords"))
      stop_words_.insert(in_case(word, compared_case_));
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_type(x, "X", {kString});
    if (!x.shape.has_rank()) return {{kString}};
    const int64_t rank = x.shape.rank();
    if (rank != 1 && (rank != 2 || differ(x.shape[0], 1)))
      throw ModelError("X has the shape {}, not [C] or [1,C]", x.shape);
    Dims dims(rank, 1);
    dims.back() = stop_words_.empty() ? max(x.shape[-1], Dim(1)) : Dim::unknown();
    return {{kString, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    std::vector<std::string> kept;
    for (const std::string& word : in[0].elements<std::string>())
      if (stop_words_.empty() || !stop_words_.contains(in_case(word, compared_case_)))
        kept.push_back(in_case(word, output_case_));
    if (kept.empty()) kept.emplace_back();
    Shape shape = in[0].shape();
    shape[shape.rank() - 1] = std::ssize(kept);
    out.value(0) = Tensor::of(shape, kept);
  }

 private:
  LetterCase output_case_;
  LetterCase compared_case_;
  std::set<std::string> stop_words_;
};

}  // namespace

void add_string_normalizer_ops(OpTable& table) {
  table.add<StringNormalizer>(
      "StringNormalizer",
      {.since = 10,
       .traits = kMakesOutputs,
       .note = "Case follows Unicode's one-to-one mappings; a Turkic `locale` is refused."});
}

}  // namespace troupe::core
