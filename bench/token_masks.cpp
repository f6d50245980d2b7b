// token_masks TOKENIZER times the masks along answers that fit their schemas. Each round has a new
// masker, as each request has, so filling its caches is counted.

#include <algorithm>
#include <cstdio>

#include "base/stopwatch.hpp"
#include "text/grammar/json_schema.hpp"
#include "text/grammar/token_mask.hpp"

namespace troupe::core {
namespace {

constexpr int kRounds = 9;

struct Answer {
  const char* name;
  Grammar grammar;
  std::string text;
};

std::vector<Answer> answers() {
  std::string prose;
  for (int count = 0; count < 6; ++count)
    prose +=
        "the ferry leaves the harbour at dawn and reaches the islands before the market opens ";
  const Json order = {{"id", "123e4567-e89b-12d3-a456-426614174000"},
                      {"placed", "2024-02-29T10:15:00Z"},
                      {"customer", "Zoë Müller"},
                      {"state", "shipped"},
                      {"lines",
                       {{{"item", "a teapot of cast iron"}, {"count", 2}, {"price", 34.5}},
                        {{"item", "green tea, 250 g"}, {"count", 12}, {"price", 7.25}}}}};
  const Grammar orders = grammar_of_schema(Json::parse(R"({"type": "object", "properties": {
      "id": {"type": "string", "format": "uuid"},
      "placed": {"type": "string", "format": "date-time"},
      "customer": {"type": "string"}, "state": {"enum": ["open", "shipped"]},
      "lines": {"type": "array", "items": {"type": "object", "properties": {
          "item": {"type": "string"}, "count": {"type": "integer", "minimum": 1, "maximum": 99},
          "price": {"type": "number", "minimum": 0}}}}}})"));
  return {
      {"an order", orders, order.dump(2)},
      {"any object", Grammar::any_json_object(), order.dump(2)},
      {"a free string", grammar_of_schema({{"type", "string"}}), to_line(prose)},
      {"maxLength", grammar_of_schema({{"maxLength", prose.size()}}), to_line(prose)},
      {"^[a-z ]+$", grammar_of_schema({{"pattern", "^[a-z ]+$"}}), to_line(prose)},
      {"^[a-z ]{1,600}$", grammar_of_schema({{"pattern", "^[a-z ]{1,600}$"}}), to_line(prose)},
      {"^.{1,600}$", grammar_of_schema({{"pattern", "^.{1,600}$"}}), to_line(prose)},
      {"reasoning", Grammar::text_until("</think>"), prose},
  };
}

void time_masks(const Tokenizer& tokenizer) {
  std::shared_ptr<const TokenTrie> trie;
  const double to_make = 1e6 * seconds_of([&] { trie = std::make_shared<TokenTrie>(tokenizer); });
  fmt::print("{} tokens; their trie takes {:.0f} ms to make\n", tokenizer.size(), to_make / 1000);

  std::vector<uint32_t> mask(masking::words_for(tokenizer.size()));
  for (const auto& [name, grammar, text] : answers()) {
    const std::vector<int64_t> tokens = tokenizer.encode(text, Framing::kBare);
    std::vector<std::pair<double, double>> rounds;  // the mean and the slowest
    for (int round = 0; round < kRounds; ++round) {
      TokenMasker masker(trie, grammar, {tokenizer.size()});
      auto& [mean, slowest] = rounds.emplace_back();
      for (size_t made = 0; made < tokens.size(); ++made) {
        const double time =
            1e6 * seconds_of([&] { masker.allow_tokens(std::span(tokens).first(made), mask); });
        mean += time / tokens.size();
        slowest = std::max(slowest, time);
      }
    }
    std::ranges::sort(rounds);
    const auto [mean, slowest] = rounds[kRounds / 2];
    fmt::print("{:<18} {:7.1f} us a token, {:6.0f} us at most\n", name, mean, slowest);
  }
}

}  // namespace
}  // namespace troupe::core

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: token_masks TOKENIZER");
  troupe::core::time_masks(troupe::core::Tokenizer::load(arguments[1]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
