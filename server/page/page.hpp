#pragma once

#include "server/http/http.hpp"

namespace troupe::server {

// The same text either way; without the token, its status is 401.
HttpReply page(bool is_authorised);

}  // namespace troupe::server
