#pragma once

#include <functional>

#include "server/embedding/text_encoder.hpp"
#include "server/http/json_body.hpp"

namespace troupe::server {

using RunEncoder = std::function<TextEncoder::Rows(const std::vector<core::Encoding>&)>;

// The answers to /v1/embeddings and /v1/rerank.
Json embed(const JsonObject& body, const TextEncoder& encoder, const RunEncoder& run);
Json rerank(const JsonObject& body, const TextEncoder& encoder, const RunEncoder& run);

}  // namespace troupe::server
