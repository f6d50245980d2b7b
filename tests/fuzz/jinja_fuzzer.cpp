// The input is a template.

#include <cstdlib>

#include "tests/fuzz/fuzzing.hpp"
#include "text/jinja/interpreter.hpp"
#include "text/jinja/json.hpp"
#include "text/jinja/parser.hpp"
#include "text/tokenizer/characters.hpp"

namespace troupe::core::jinja {
namespace {

void try_template(std::string_view source) {
  const Body body = parse(source);
  const Budget budget(100'000, 4 << 20);
  const Value variables = from_json(R"({"messages": [
      {"role": "user", "content": " a☠ é\n", "☠": [1, 2.5, null]},
      {"role": "assistant", "content": "b ☠"}]})");
  const MarkedText prompt = Interpreter().render(body, variables.dict()).marked();
  // A template could write the sign itself, or an escape with its number.
  const bool may_write_sign =
      source.find("☠") != std::string_view::npos || source.find("2620") != std::string_view::npos;
  for (const auto& [text, trust] : prompt.pieces()) {
    if (tokenization::size_of_valid_start(text) != text.size()) std::abort();
    if (trust == Trust::kTrusted && !may_write_sign && text.find("☠") != std::string::npos)
      std::abort();
  }
}

}  // namespace
}  // namespace troupe::core::jinja

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size,
              [](const std::shared_ptr<Buffer>& bytes) { jinja::try_template(bytes->text()); });
}
