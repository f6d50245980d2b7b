#pragma once

#include <string_view>

namespace troupe::core {

// By its spelling alone: nothing is resolved.
inline bool is_loopback(std::string_view host) {
  return host == "localhost" || host == "::1" || host == "[::1]" || host.starts_with("127.");
}

}  // namespace troupe::core
