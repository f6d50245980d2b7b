#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/serve/connection.hpp"
#include "cli/serve/refusal.hpp"

namespace troupe::cli {

struct HttpRequest {
  Connection& connection;
  std::optional<Refusal> fault;  // if it is not HTTP that can be served; the rest may be missing
  std::string method;
  std::string path;  // decoded, without the query
  std::function<std::optional<std::string>(const char* name)> header;
  // Unpacked. A body that is not asked for is skipped without holding a thread.
  std::function<std::string()> read_body;
};

struct HttpReply {
  // Waits while the client is slow, and is false once it has gone.
  using Send = std::function<bool(std::string_view)>;

  std::string body;
  Status status = Status::kOk;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  // Instead of a body. It sends all but its last bytes, which it returns.
  std::function<std::string(const Send&)> stream;
  bool closes = false;  // the connection
  // Released just before the last bytes go, so that a client's next request finds it free.
  std::shared_ptr<void> held;
};

using HttpHandler = std::function<HttpReply(const HttpRequest&)>;

// Serves the one request that has this head.
void exchange_http(Connection& connection, std::string_view head, uint64_t largest_body,
                   const HttpHandler& handler);

}  // namespace troupe::cli
