#pragma once

#include "server/chat/text_request.hpp"

namespace troupe::server {

// From the body of an OpenAI chat completion, into which the other dialects translate theirs.
TextRequest read_chat_request(const JsonObject& body, const LanguageModel& model);

}  // namespace troupe::server
