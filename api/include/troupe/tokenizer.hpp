#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {
namespace core {
class StreamDecoder;
class Tokenizer;
struct Access;
}  // namespace core

using TokenIds = std::vector<int64_t>;

// Part of a prompt. Only trusted text can spell a control token, such as <|im_end|> or <tool_call>.
struct TextPiece {
  std::string text;
  bool is_trusted = false;
};

struct EncodeOptions {
  bool add_special_tokens = true;  // the begin and end tokens, if the tokenizer has such
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

struct Encoding {
  TokenIds ids;
  std::vector<int64_t> type_ids;  // a model's token_type_ids
};

// Between text, which is UTF-8, and token ids. Many threads may use one at once.
class Tokenizer {
 public:
  // That of a model, named in any way that Model::load() takes, or a tokenizer.json. No weight is
  // read.
  static Tokenizer load(const std::filesystem::path& model);

  // Control tokens in this text count as such. It is never cut or padded.
  TokenIds encode(std::string_view text, const EncodeOptions& options = {}) const;
  // The ids of the joined pieces, except that what is not trusted stays text.
  TokenIds encode(const std::vector<TextPiece>& pieces, const EncodeOptions& options = {}) const;

  // Adds the special tokens to ids that were encoded without them, and perhaps cut since.
  Encoding frame(const TokenIds& ids) const;
  Encoding frame(const TokenIds& first, const TokenIds& second) const;

  // Bytes that make no character become U+FFFD, and an id without a token gives nothing.
  std::string decode(const TokenIds& ids, const DecodeOptions& options = {}) const;
  // What a token adds in the middle of a text, which may be part of a character.
  std::string bytes_of(int64_t id) const;

  int64_t size() const;  // one more than the highest id
  std::optional<int64_t> id_of(std::string_view token) const;

 private:
  friend struct core::Access;
  explicit Tokenizer(std::shared_ptr<const core::Tokenizer> tokenizer)
      : tokenizer_(std::move(tokenizer)) {}

  std::shared_ptr<const core::Tokenizer> tokenizer_;
};

// Decodes ids as they come, in pieces of whole characters that add up to what decode() gives.
class StreamDecoder {
 public:
  // With a `context`, the ids continue its text, and so may start with a space.
  explicit StreamDecoder(const Tokenizer& tokenizer, const DecodeOptions& options = {},
                         const TokenIds& context = {});
  StreamDecoder(StreamDecoder&&) noexcept;
  StreamDecoder& operator=(StreamDecoder&&) noexcept;
  ~StreamDecoder();

  std::string push(int64_t id);  // may be empty
  std::string finish();          // what was held back

 private:
  std::unique_ptr<core::StreamDecoder> decoder_;
};

}  // namespace troupe
