#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/marked_text.hpp"

namespace troupe::core {

namespace tokenization {
class Pipeline;
struct Parts;
}  // namespace tokenization

// Whether a text gets the begin and end tokens that the tokenizer puts around it.
enum class Framing { kBare, kFramed };
// Whether decoded text shows special tokens.
enum class SpecialTokens { kSkipped, kShown };

struct Encoding {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;  // for each id, the segment that it belongs to
};

// The text of each token that has a role, by names such as "bos_token".
using NamedTokens = std::map<std::string, std::string, std::less<>>;

// Between text and token ids. Copies share their tables, and many threads may use one at once.
class Tokenizer {
 public:
  // From a GGUF file, from a tokenizer.json, or from the one that text_folder_of() finds.
  static Tokenizer load(const std::filesystem::path& path);
  explicit Tokenizer(tokenization::Parts parts);

  // All of this text is trusted. Text that is not UTF-8 is an InputError.
  std::vector<int64_t> encode(std::string_view text, Framing framing) const;
  // The same ids as for the joined pieces, except that plain ones yield no control token.
  std::vector<int64_t> encode(const MarkedText& text, Framing framing) const;

  // Puts the tokenizer's begin, end and separator tokens around one or two bare encodings.
  Encoding frame(std::span<const int64_t> ids) const;
  Encoding frame(std::span<const int64_t> first, std::span<const int64_t> second) const;

  // Always UTF-8. An id without a token gives nothing: models pad their tables beyond the last.
  std::string decode(std::span<const int64_t> ids, SpecialTokens special) const;
  // What a token adds in the middle of a text, which may be part of a character.
  std::string bytes_of(int64_t id) const;

  // One more than the highest id.
  int64_t size() const;
  // The token that the vocabulary spells so, such as "<|im_end|>".
  std::optional<int64_t> id_of(std::string_view token) const;
  bool is_special(int64_t id) const;
  // Whether it gives a prompt structure, as special tokens and tags such as <tool_call> do.
  bool is_control(int64_t id) const;
  const NamedTokens& named_tokens() const;

 private:
  friend class StreamDecoder;

  std::shared_ptr<const tokenization::Pipeline> pipeline_;
};

}  // namespace troupe::core
