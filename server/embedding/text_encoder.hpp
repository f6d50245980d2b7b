#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/checkpoint/load_checkpoint.hpp"
#include "server/http/deadline.hpp"
#include "text/tokenizer/tokenizer.hpp"
#include "troupe/session.hpp"

namespace troupe::server {

// An embedding or reranking model, with what sentence-transformers does around it.
class TextEncoder {
 public:
  enum class Purpose { kEmbedding, kReranking, kNone };
  using Rows = std::vector<std::vector<float>>;

  // Null for any other model.
  static std::unique_ptr<TextEncoder> of(const Model& model);
  TextEncoder(const Model& model, core::EncoderSummary summary);

  Purpose purpose() const { return purpose_; }
  int64_t width() const { return width_; }

  // With the special tokens. These refuse what is too long, and never cut it.
  core::Encoding encode(const std::string& text) const;
  core::Encoding encode(const std::string& query, const std::string& document) const;
  core::Encoding checked(core::Encoding input) const;

  // An embedding or a score for each.
  Rows run(const Session& session, const std::vector<core::Encoding>& inputs,
           const Deadline& deadline) const;

 private:
  const core::Tokenizer& tokenizer() const;
  std::vector<int64_t> bare_ids(const std::string& text) const;
  std::string prompt() const;
  Tensor run_batch(const Session& session, std::span<const core::Encoding* const> batch,
                   const Deadline& deadline) const;

  const core::EncoderSummary summary_;
  std::optional<core::Tokenizer> tokenizer_;
  std::string tokenizer_failure_;
  Purpose purpose_ = Purpose::kNone;
  int64_t width_ = 0;
};

}  // namespace troupe::server
