#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/http/connection.hpp"
#include "server/http/refusal.hpp"

namespace troupe::server {

struct HttpRequest {
  Connection& connection;
  std::optional<Refusal> fault;  // if it is not HTTP that can be served; the rest may be missing
  std::string method;
  std::string path;  // decoded, without the query
  std::function<std::optional<std::string>(const char* name)> header;
  std::string body;  // unpacked; empty until HttpReply::after_body is called
};

struct HttpReply {
  // Never waits. It is false if the client has gone or is far behind; the bytes count all the same.
  using Send = std::function<bool(std::string_view)>;

  std::string body;
  Status status = Status::kOk;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  // Instead of all else: gives the reply once the body has come, or the request has a fault. A body
  // that is not asked for is skipped.
  std::function<HttpReply(HttpRequest&)> after_body;
  // Instead of a body. It sends all but its last bytes, which it returns. Once sending is false it
  // should return nothing, and is then called again if the client catches up.
  std::function<std::optional<std::string>(const Send&)> stream;
  bool closes = false;  // the connection
};

// A reply's functions are destroyed before its last bytes go, so that a client's next request finds
// free what they held.
using HttpHandler = std::function<HttpReply(const HttpRequest&)>;

}  // namespace troupe::server
