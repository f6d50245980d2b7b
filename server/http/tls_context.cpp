#include "server/http/tls_context.hpp"

#include <system_error>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace troupe::server {
namespace {

std::runtime_error unusable_file(std::string_view flag, const std::filesystem::path& file,
                                 std::string_view reason) {
  return std::runtime_error(fmt::format("cannot use {} {}: {}", flag, file.string(), reason));
}

std::string reason_for_no(std::string_view wanted) {
  const auto code = ERR_peek_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* detail = ERR_reason_error_string(code);
  return fmt::format("it holds no usable {} in PEM form ({})", wanted, detail ? detail : "unknown");
}

void use_key(SSL_CTX* context, const std::filesystem::path& key) {
  // OpenSSL would ask for the passphrase on the terminal.
  bool is_encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(context, &is_encrypted);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void* was_asked) {
    if (was_asked != nullptr) *static_cast<bool*>(was_asked) = true;
    return -1;
  });
  const bool is_read = SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1;
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  if (is_encrypted)
    throw unusable_file("--tls-key", key,
                        "it is encrypted\n  hint: openssl pkey -in KEY -out NEW_KEY decrypts it");
  if (!is_read) throw unusable_file("--tls-key", key, reason_for_no("private key"));
}

}  // namespace

TlsContext TlsContext::load(const std::filesystem::path& certificate_chain,
                            const std::filesystem::path& key,
                            std::chrono::duration<double> timeout) {
  constexpr std::chrono::duration<double> kLongestHandshake(10);
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);

  ERR_clear_error();
  // In this order, a mismatch shows only in the last check, whatever the kinds of key.
  use_key(context.get(), key);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_chain.c_str()) != 1)
    throw unusable_file("--tls-cert", certificate_chain, reason_for_no("certificate"));
  if (SSL_CTX_check_private_key(context.get()) != 1)
    throw unusable_file("--tls-key", key,
                        fmt::format("it is not the key of the first certificate in {}",
                                    certificate_chain.string()));
  return {context,
          std::chrono::ceil<std::chrono::milliseconds>(std::min(timeout, kLongestHandshake))};
}

SSL* TlsContext::new_session() const {
  return SSL_new(context.get());
}

}  // namespace troupe::server
