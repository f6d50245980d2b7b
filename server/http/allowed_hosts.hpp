#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/http.hpp"

namespace troupe::server {

// Keeps web pages away from a server that has no token. A page can send it requests from another
// Origin, or become its origin by pointing a name of its own at the server's address.
class AllowedHosts {
 public:
  // Besides localhost. Each is a name or an address, perhaps with a port, which is ignored.
  explicit AllowedHosts(const std::vector<std::string>& names);

  // Throws a Refusal that names the header.
  void check(const HttpRequest& request) const;

 private:
  bool admits_origin(std::string_view origin, std::string_view host) const;

  std::set<std::string> names_;
};

// The HOST of HOST[:PORT], in lower case and without a final dot. Nothing for any other text.
std::optional<std::string> host_name_in(std::string_view authority);

}  // namespace troupe::server
