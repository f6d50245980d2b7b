#include "server/embedding/text_encoder.hpp"

#include <map>

#include "api/bridge.hpp"
#include "text/jinja/strings.hpp"

namespace troupe::server {

std::unique_ptr<TextEncoder> TextEncoder::of(const Model& model) {
  const std::optional<core::CheckpointSummary>& checkpoint = core::Access::inner(model)->checkpoint;
  if (!checkpoint || !checkpoint->encoder) return nullptr;
  return std::make_unique<TextEncoder>(model, *checkpoint->encoder);
}

TextEncoder::TextEncoder(const Model& model, core::EncoderSummary summary)
    : summary_(std::move(summary)) {
  const Port last = model.outputs().back();
  width_ = std::get<int64_t>(last.type.shape.value().back());
  if (last.name == "sentence_embedding") purpose_ = Purpose::kEmbedding;
  if (last.name == "logits" && width_ == 1) purpose_ = Purpose::kReranking;
  try {
    tokenizer_ = core::Tokenizer::load(core::Access::inner(model)->file);
  } catch (const core::Error& error) {
    tokenizer_failure_ = error.what();
  }
}

const core::Tokenizer& TextEncoder::tokenizer() const {
  if (!tokenizer_) throw bad_request("{}", tokenizer_failure_);
  return *tokenizer_;
}

std::string TextEncoder::prompt() const {
  const core::TextSettings& settings = summary_.text;
  return settings.default_prompt.empty() ? "" : settings.prompts.at(settings.default_prompt);
}

// A [SEP] in a document stays text.
std::vector<int64_t> TextEncoder::bare_ids(const std::string& text) const {
  const core::MarkedText plain(summary_.text.lowers_case
                                   ? core::jinja::lower_case({text, core::Trust::kPlain}).bytes()
                                   : text,
                               core::Trust::kPlain);
  return tokenizer().encode(plain, core::Framing::kBare);
}

core::Encoding TextEncoder::encode(const std::string& text) const {
  return checked(tokenizer().frame(bare_ids(prompt() + text)));
}

core::Encoding TextEncoder::encode(const std::string& query, const std::string& document) const {
  return checked(tokenizer().frame(bare_ids(prompt() + query), bare_ids(document)));
}

core::Encoding TextEncoder::checked(core::Encoding input) const {
  if (input.ids.empty()) throw bad_request("an input has no tokens");
  if (std::ssize(input.ids) > summary_.longest_sequence)
    throw bad_request("the model's maximum context length is {} tokens, but an input has {}",
                      summary_.longest_sequence, input.ids.size())
        .about("input", "context_length_exceeded");
  input.type_ids.resize(input.ids.size());
  return input;
}

// Inputs of one length run together. None is padded, so none depends on the others.
TextEncoder::Rows TextEncoder::run(const Session& session,
                                   const std::vector<core::Encoding>& inputs,
                                   const Deadline& deadline) const {
  constexpr size_t kTokensInABatch = 1024;
  std::map<size_t, std::vector<const core::Encoding*>> by_length;
  for (const core::Encoding& input : inputs) by_length[input.ids.size()].push_back(&input);
  Rows rows(inputs.size());
  for (const auto& [length, alike] : by_length) {
    const size_t most = std::max<size_t>(kTokensInABatch / length, 1);
    for (size_t first = 0; first < alike.size(); first += most) {
      const auto batch = std::span(alike).subspan(first, std::min(most, alike.size() - first));
      const Tensor results = run_batch(session, batch, deadline);
      for (size_t i = 0; i < batch.size(); ++i) {
        const std::span<const float> row = results.elements<float>().subspan(i * width_, width_);
        rows[batch[i] - inputs.data()].assign(row.begin(), row.end());
      }
    }
  }
  return rows;
}

Tensor TextEncoder::run_batch(const Session& session, std::span<const core::Encoding* const> batch,
                              const Deadline& deadline) const {
  std::vector<int64_t> ids;
  std::vector<int64_t> types;
  for (const core::Encoding* input : batch) {
    ids.insert(ids.end(), input->ids.begin(), input->ids.end());
    types.insert(types.end(), input->type_ids.begin(), input->type_ids.end());
  }
  const Shape shape = {std::ssize(batch), std::ssize(batch[0]->ids)};
  const NamedValues inputs = {{"input_ids", Tensor::of(shape, ids)},
                              {"token_type_ids", Tensor::of(shape, types)}};
  Value result =
      session.run(inputs, {.timeout = deadline.time_left(), .stop = deadline.client_gone}).back();
  if (purpose_ == Purpose::kReranking)
    result = Eager(0).run(summary_.text.score_activation, {result})[0];
  return std::get<Tensor>(result);
}

}  // namespace troupe::server
