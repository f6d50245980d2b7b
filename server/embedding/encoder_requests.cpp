#include "server/embedding/encoder_requests.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <sodium.h>

#include "server/chat/fields.hpp"

namespace troupe::server {
namespace {

constexpr size_t kMostInputs = 2048;

std::string base64_of(std::span<const std::byte> bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                    bytes.size(), sodium_base64_VARIANT_ORIGINAL);
  text.pop_back();
  return text;
}

Json usage_for(const std::vector<core::Encoding>& inputs) {
  size_t tokens = 0;
  for (const core::Encoding& input : inputs) tokens += input.ids.size();
  return {{"prompt_tokens", tokens}, {"total_tokens", tokens}};
}

TextEncoder::Rows finite_rows(TextEncoder::Rows rows) {
  for (const std::vector<float>& row : rows)
    if (!std::ranges::all_of(row, [](float number) { return std::isfinite(number); }))
      throw Refusal(Status::kModelFailed, "the model gave a number that is not finite");
  return rows;
}

std::vector<std::string> documents_in(const JsonObject& body) {
  const Json& given = required(body, "documents");
  if (!given.is_array() || given.size() > kMostInputs)
    throw bad_request("\"documents\" must be a list of at most {}", kMostInputs).about("documents");
  std::vector<std::string> documents;
  for (const Json& each : given)
    documents.push_back(each.is_string()
                            ? each.get<std::string>()
                            : required_text({each, "a document that is no string"}, "text"));
  return documents;
}

}  // namespace

Json embed(const JsonObject& body, const TextEncoder& encoder, const RunEncoder& run) {
  constexpr std::string_view kFields[] = {"model", "input", "encoding_format", "user"};
  if (encoder.purpose() != TextEncoder::Purpose::kEmbedding)
    throw bad_request("the model gives no embeddings: it has no modules.json with a pooling")
        .about("model");
  expect_only(body, {kFields}, {{"dimensions", encoder.width()}});
  const std::string format = body.text("encoding_format").value_or("float");
  if (format != "float" && format != "base64") refuse_field("encoding_format", format);

  std::vector<core::Encoding> inputs;
  for (const TextOrIds& input : texts_or_ids_in(body, "input", kMostInputs))
    inputs.push_back(input.text ? encoder.encode(*input.text) : encoder.take_ids(input.ids));
  Json data = Json::array();
  for (const std::vector<float>& row : finite_rows(run(inputs)))
    data.push_back(
        {{"object", "embedding"},
         {"index", data.size()},
         {"embedding",
          format == "float" ? Json(row) : Json(base64_of(std::as_bytes(std::span(row))))}});
  return {{"object", "list"}, {"data", std::move(data)}, {"usage", usage_for(inputs)}};
}

Json rerank(const JsonObject& body, const TextEncoder& encoder, const RunEncoder& run) {
  constexpr std::string_view kFields[] = {
      "model", "query", "documents", "top_n", "return_documents", "user"};
  if (encoder.purpose() != TextEncoder::Purpose::kReranking)
    throw bad_request("the model cannot rerank: it has no head that gives one score")
        .about("model");
  expect_only(body, {kFields});
  const std::string query = required_text(body, "query");
  const std::vector<std::string> documents = documents_in(body);
  const size_t wanted = body.count("top_n").value_or(0);
  const bool returns_documents = body.flag("return_documents").value_or(false);

  std::vector<core::Encoding> inputs;
  inputs.reserve(documents.size());
  for (const std::string& document : documents) inputs.push_back(encoder.encode(query, document));
  const TextEncoder::Rows scores = finite_rows(run(inputs));
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return scores[index][0]; });
  if (wanted > 0 && wanted < order.size()) order.resize(wanted);

  Json results = Json::array();
  for (const size_t index : order) {
    results.push_back({{"index", index}, {"relevance_score", scores[index][0]}});
    if (returns_documents) results.back()["document"] = {{"text", documents[index]}};
  }
  return {{"results", std::move(results)}, {"usage", usage_for(inputs)}};
}

}  // namespace troupe::server
