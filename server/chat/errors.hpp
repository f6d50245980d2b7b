#pragma once

#include "server/http/json_body.hpp"

namespace troupe::server {

Json openai_error(const Refusal& refusal);
Json anthropic_error(const Refusal& refusal);

}  // namespace troupe::server
