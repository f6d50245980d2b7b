#pragma once

#include "server/http/json_body.hpp"

namespace troupe::server {

// The body of the chat completion that asks the same as this one of Anthropic's Messages API.
Json chat_for_message(const JsonObject& body);

}  // namespace troupe::server
