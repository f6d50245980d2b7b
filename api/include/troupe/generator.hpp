#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "troupe/session.hpp"
#include "troupe/tokenizer.hpp"

namespace troupe {
namespace core {
class TokenSource;
}

struct GeneratorOptions {
  // Placement counts the KV cache of this many generations of this many tokens, prompt included.
  // A longer generation is refused, and a further one waits for its turn.
  int64_t max_context = 2048;
  int streams = 1;
  TokenIds stop_ids;  // for the generations that name none; see read_stop_ids()
};

struct GenerateOptions {
  int64_t max_tokens = 128;  // new ones
  double temperature = 0;    // 0 takes the likeliest token
  int64_t top_k = 0;         // sample among so many of the likeliest; 0 for all
  double top_p = 1;          // and among the fewest of those that have this share of the chance
  uint64_t seed = 0;
  std::optional<TokenIds> stop_ids;  // one of these is the last token
  std::optional<std::chrono::duration<double>> timeout;
  std::stop_token stop;
};

// A language model ready to generate: a decoder that takes input_ids and past_key_values.*, and
// gives logits and present.*. Many threads may use one at once.
class Generator {
 public:
  explicit Generator(const Model& model, const SessionOptions& session = {},
                     const GeneratorOptions& options = {});

  // Whether the model's inputs and outputs are those of such a decoder.
  static bool accepts(const Model& model);

  // The new tokens. `on_token` gets each as it comes, on this thread. Generation waits while it is
  // slow, and ends if it throws.
  TokenIds generate(const TokenIds& prompt, const GenerateOptions& options,
                    std::function<void(int64_t)> on_token = {}) const;

  // Throws what generate() would for a prompt or options that it cannot take, and runs nothing.
  void check(const TokenIds& prompt, const GenerateOptions& options) const;

  // The most tokens that the model itself takes, prompt included, as its folder's config and its
  // tables of positions say. Nothing if that is more than max_context. A prompt that fills it is
  // refused, and a generation that it cuts short ends with a call of SessionOptions::on_warning.
  std::optional<int64_t> longest_context() const;

  void prepare() const;  // as a Session's
  Report report() const;
  void write_trace(const std::filesystem::path& path) const;  // as a Session's

 private:
  std::shared_ptr<core::TokenSource> source_;
  TokenIds stop_ids_;
};

// The eos_token_id of generation_config.json, or else of genai_config.json or config.json, beside
// the model's file or one folder up. Empty if there is none.
TokenIds read_stop_ids(const std::filesystem::path& model_file);

}  // namespace troupe
