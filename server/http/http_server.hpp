#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "server/http/http.hpp"
#include "server/http/tls_context.hpp"

namespace troupe::server {

// Shares a fixed number of threads among the connections that have something to do. Its destructor
// waits for the handlers that are running.
class HttpServer {
 public:
  struct Settings {
    std::string address;  // HOST:PORT, with an IPv6 host in brackets. Port 0 picks a free one.
    std::optional<TlsContext> tls;
    int places;  // how many handlers may block at a time
    uint64_t largest_body;
  };

  // Clients wait until it is started.
  static std::unique_ptr<HttpServer> listen(Settings settings);
  virtual ~HttpServer() = default;

  // In numbers, as bound.
  virtual std::string address() const = 0;
  virtual bool is_loopback() const = 0;
  virtual void start(HttpHandler handler) = 0;
  virtual bool owes_answers() = 0;
};

}  // namespace troupe::server
