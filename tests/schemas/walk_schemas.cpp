// walk_schemas TOKENIZER reads lines of {"schema": ..., "texts": [...]}. For each it writes a line
// with a "refusal", or else with the "walks" that random allowed tokens finished and whether the
// grammar "matches" each text. The tokenizer's last token is the stop token.

#include <iostream>
#include <random>

#include "base/error.hpp"
#include "text/grammar/json_schema.hpp"
#include "text/grammar/token_mask.hpp"

namespace troupe::core {
namespace {

constexpr int kWalks = 5;
constexpr size_t kLongestWalk = 2000;

class Walker {
 public:
  explicit Walker(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {
    for (int64_t id = 0; id <= stop_; ++id)
      closes_.push_back(id == stop_ ||
                        tokenizer_.bytes_of(id).find_first_of("\"]}") != std::string::npos);
  }

  std::optional<std::string> walk(const Grammar& grammar) {
    TokenMasker masker(trie_, grammar, {stop_});
    for (std::vector<int64_t> made; made.size() < kLongestWalk;) {
      // The longer it gets, the more it wants to finish.
      const int64_t token = pick(masker.allowed(), random_() % 200 < made.size() + 20);
      if (token == stop_) return tokenizer_.decode(made, SpecialTokens::kShown);
      masker.accept(token);
      made.push_back(token);
    }
    return std::nullopt;
  }

 private:
  int64_t pick(std::span<const uint32_t> mask, bool prefers_closing) {
    std::vector<int64_t> allowed;
    std::vector<int64_t> closing;
    for (int64_t id = 0; id <= stop_; ++id) {
      if (!(mask[id / 32] >> (id % 32) & 1)) continue;
      allowed.push_back(id);
      if (closes_[id]) closing.push_back(id);
    }
    if (allowed.empty()) throw std::logic_error("a dead end");
    const bool closes = prefers_closing && !closing.empty() && random_() % 4 != 0;
    const std::vector<int64_t>& choices = closes ? closing : allowed;
    return choices[random_() % choices.size()];
  }

  Tokenizer tokenizer_;
  std::shared_ptr<const TokenTrie> trie_ = std::make_shared<TokenTrie>(tokenizer_);
  int64_t stop_ = tokenizer_.size() - 1;
  std::vector<bool> closes_;
  std::mt19937 random_{1};
};

Json answer_to(const Json& request, Walker& walker) {
  std::optional<Grammar> grammar;
  try {
    grammar = grammar_of_schema(request["schema"]);
  } catch (const Error& error) {
    return {{"refusal", error.what()}};
  }
  Json answer = {{"walks", Json::array()}, {"matches", Json::array()}};
  for (int count = 0; count < kWalks; ++count)
    if (const std::optional<std::string> text = walker.walk(*grammar))
      answer["walks"].push_back(*text);
  for (const Json& text : request["texts"])
    answer["matches"].push_back(grammar->matches(text.get<std::string>()));
  return answer;
}

}  // namespace
}  // namespace troupe::core

int main(int, char** arguments) try {
  using namespace troupe::core;
  Walker walker(Tokenizer::load(arguments[1]));
  for (std::string line; std::getline(std::cin, line);)
    std::cout << to_line(answer_to(Json::parse(line), walker)) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
