// The input is a JSON schema. A walk through its grammar must meet no dead end, and give JSON.

#include <cstdlib>
#include <random>

#include "tests/fuzz/fuzzing.hpp"
#include "text/grammar/json_schema.hpp"
#include "text/grammar/matcher.hpp"

namespace troupe::core {
namespace {

constexpr size_t kLongestWalk = 200;

void try_schema(std::string_view source) {
  const Json schema = Json::parse(source, nullptr, /*allow_exceptions=*/false);
  const Grammar grammar = grammar_of_schema(schema);
  masking::Matcher matcher(*grammar.root(), {});
  std::minstd_rand random(source.size());
  masking::Matcher::State state = matcher.start();
  for (std::string text; text.size() < kLongestWalk;) {
    state = matcher.begin_step(state);
    if (matcher.may_end(state) && !Json::accept(text)) std::abort();
    std::string allowed;
    for (int byte = 0; byte < 256; ++byte)
      if (matcher.next(state, byte) != masking::Matcher::kDead) allowed += static_cast<char>(byte);
    if (allowed.empty() && !matcher.may_end(state)) std::abort();
    if (allowed.empty()) return;
    text += allowed[random() % allowed.size()];
    state = matcher.next(state, text.back());
  }
}

}  // namespace
}  // namespace troupe::core

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [](const std::shared_ptr<Buffer>& bytes) { try_schema(bytes->text()); });
}
