#include "troupe/tokenizer.hpp"

#include "api/bridge.hpp"
#include "text/tokenizer/stream_decoder.hpp"

namespace troupe {
namespace {

core::Framing framing_of(const EncodeOptions& options) {
  return options.add_special_tokens ? core::Framing::kFramed : core::Framing::kBare;
}

core::SpecialTokens special_tokens_of(const DecodeOptions& options) {
  return options.skip_special_tokens ? core::SpecialTokens::kSkipped : core::SpecialTokens::kShown;
}

Encoding outer_encoding(core::Encoding encoding) {
  return {std::move(encoding.ids), std::move(encoding.type_ids)};
}

}  // namespace

Tokenizer Tokenizer::load(const std::filesystem::path& model) {
  return core::guarded([&] {
    return Tokenizer(
        std::make_shared<const core::Tokenizer>(core::Tokenizer::load(find_text_source(model))));
  });
}

TokenIds Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return core::guarded([&] { return tokenizer_->encode(text, framing_of(options)); });
}

TokenIds Tokenizer::encode(const std::vector<TextPiece>& pieces,
                           const EncodeOptions& options) const {
  return core::guarded([&] {
    core::MarkedText text;
    for (const TextPiece& piece : pieces)
      text.append(piece.text, piece.is_trusted ? core::Trust::kTrusted : core::Trust::kPlain);
    return tokenizer_->encode(text, framing_of(options));
  });
}

Encoding Tokenizer::frame(const TokenIds& ids) const {
  return outer_encoding(tokenizer_->frame(ids));
}

Encoding Tokenizer::frame(const TokenIds& first, const TokenIds& second) const {
  return outer_encoding(tokenizer_->frame(first, second));
}

std::string Tokenizer::decode(const TokenIds& ids, const DecodeOptions& options) const {
  return tokenizer_->decode(ids, special_tokens_of(options));
}

std::string Tokenizer::bytes_of(int64_t id) const {
  return tokenizer_->bytes_of(id);
}

int64_t Tokenizer::size() const {
  return tokenizer_->size();
}

std::optional<int64_t> Tokenizer::id_of(std::string_view token) const {
  return tokenizer_->id_of(token);
}

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, const DecodeOptions& options,
                             const TokenIds& context)
    : decoder_(std::make_unique<core::StreamDecoder>(core::Access::inner(tokenizer),
                                                     special_tokens_of(options), context)) {}

StreamDecoder::StreamDecoder(StreamDecoder&&) noexcept = default;
StreamDecoder& StreamDecoder::operator=(StreamDecoder&&) noexcept = default;
StreamDecoder::~StreamDecoder() = default;

std::string StreamDecoder::push(int64_t id) {
  return decoder_->push(id);
}

std::string StreamDecoder::finish() {
  return decoder_->finish();
}

}  // namespace troupe
