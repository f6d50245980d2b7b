#pragma once

#include <chrono>
#include <filesystem>
#include <memory>

#include <openssl/types.h>

namespace troupe::server {

// The server's certificate and key, for TLS 1.2 and later.
struct TlsContext {
  // Both files are PEM, and may be the same. No handshake may take longer than a request.
  static TlsContext load(const std::filesystem::path& certificate_chain,
                         const std::filesystem::path& key, std::chrono::duration<double> timeout);

  // The caller owns it.
  SSL* new_session() const;

  std::shared_ptr<SSL_CTX> context;
  std::chrono::milliseconds longest_handshake;
};

}  // namespace troupe::server
