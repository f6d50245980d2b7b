#include "text/tokenizer/readers/gguf_splitting.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "text/tokenizer/pre_tokenizers.hpp"

// The parts that the patterns share.
#define CONTRACTION R"((?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL]))"
#define LEAD R"([^\r\n\p{L}\p{N}]?)"
#define SPACES R"(\s*[\r\n]+|\s+(?!\S)|\s+)"
// llama.cpp knows the case of ASCII only, and takes any other letter or mark for both.
#define UPPER R"([^a-z\p{N}\p{P}\p{S}\p{Z}\p{C}])"
#define LOWER R"([^A-Z\p{N}\p{P}\p{S}\p{Z}\p{C}])"

namespace troupe::core::tokenization {
namespace {

constexpr std::string_view kLlama3Pattern =
    CONTRACTION "|" LEAD R"(\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|)" SPACES;
constexpr std::string_view kQwen2Pattern =
    CONTRACTION "|" LEAD R"(\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|)" SPACES;
constexpr std::string_view kQwen35Pattern =
    CONTRACTION "|" LEAD R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|)" SPACES;
constexpr std::string_view kTekkenPattern =
    LEAD UPPER "*" LOWER "+|" LEAD UPPER "+" LOWER R"(*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|)" SPACES;
constexpr std::string_view kGpt4oPattern =
    LEAD UPPER "*" LOWER "+" CONTRACTION "?|" LEAD UPPER "+" LOWER "*" CONTRACTION
               R"(?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|)" SPACES;
constexpr std::string_view kDeepSeek3Pattern =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|)" SPACES;
constexpr std::string_view kHanAndKana = R"([\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+)";

}  // namespace

const NamedSplitting& splitting_named(std::string_view name) {
  static const std::vector<NamedSplitting> splittings = {
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3"},
       .patterns = {kLlama3Pattern},
       .takes_whole_words = true,
       .adds_begin = true},
      {.names = {"tekken", "pixtral"},
       .patterns = {kTekkenPattern},
       .takes_whole_words = true,
       .adds_begin = true},
      {.names = {"dbrx", "smaug-bpe"}, .patterns = {kLlama3Pattern}},
      {.names = {"qwen2", "deepseek-r1-qwen"}, .patterns = {kQwen2Pattern}},
      {.names = {"qwen35"}, .patterns = {kQwen35Pattern}},
      {.names = {"gpt-4o", "llama4"}, .patterns = {kGpt4oPattern}},
      {.names = {"deepseek-v3"}, .patterns = {R"(\p{N}{1,3})", kHanAndKana, kDeepSeek3Pattern}},
      {.names = {"gpt-2", "phi-2", "mpt", "olmo"}, .patterns = {kGpt2Pattern}},
      {.names = {"smollm", "starcoder", "refact", "command-r"},
       .patterns = {R"(\p{N})", kGpt2Pattern}},
      {.names = {"default", ""},
       .patterns = {R"([\p{P}$+<=>^~|]+)", kGpt2Pattern, R"(\p{N}+)", "[0-9]{3}"}},
  };
  for (const NamedSplitting& splitting : splittings)
    if (std::ranges::count(splitting.names, name) > 0) return splitting;
  throw ModelError("the pre-tokenizer \"{}\" is not supported", printable(name));
}

}  // namespace troupe::core::tokenization

#undef CONTRACTION
#undef LEAD
#undef SPACES
#undef UPPER
#undef LOWER
