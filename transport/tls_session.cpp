#include "transport/tls_session.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

constexpr const char* kCipherSuite = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> kCipherSuiteId = {0x13, 0x01};
constexpr std::array<unsigned char, 6> kIdentity = {'t', 'r', 'o', 'u', 'p', 'e'};
// Far below what AES-GCM allows, which OpenSSL leaves to its caller to watch.
constexpr size_t kMostRecordsWithAKey = 1 << 16;

ClusterError tls_failure() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return ClusterError("TLS failed: {}", reason != nullptr ? reason : "the session has ended");
}

template <class T>
T* made(T* pointer) {
  if (pointer == nullptr) throw tls_failure();
  return pointer;
}

}  // namespace

// OpenSSL calls these, so they must not throw.
struct TlsSession::Callbacks {
  static int read(BIO* bio, char* into, size_t most, size_t* count) {
    std::span<const std::byte>& received = static_cast<TlsSession*>(BIO_get_data(bio))->received_;
    BIO_clear_retry_flags(bio);
    *count = std::min(most, received.size());
    if (*count == 0) {
      BIO_set_retry_read(bio);
      return 0;
    }
    std::memcpy(into, received.data(), *count);
    received = received.subspan(*count);
    return 1;
  }

  static int write(BIO* bio, const char* bytes, size_t size, size_t* count) try {
    static_cast<TlsSession*>(BIO_get_data(bio))->output_->append(bytes, size);
    *count = size;
    return 1;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  static long control(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1 : 0; }

  static int find_key(SSL* ssl, const unsigned char*, size_t, SSL_SESSION** session) {
    const Key::Bytes& secret = static_cast<TlsSession*>(SSL_get_app_data(ssl))->secret_;
    *session = SSL_SESSION_new();
    return static_cast<int>(
        *session != nullptr &&
        SSL_SESSION_set1_master_key(*session, secret.data(), secret.size()) == 1 &&
        SSL_SESSION_set_cipher(*session, SSL_CIPHER_find(ssl, kCipherSuiteId.data())) == 1 &&
        SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION) == 1);
  }

  static int offer_key(SSL* ssl, const EVP_MD*, const unsigned char** identity, size_t* size,
                       SSL_SESSION** session) {
    *identity = kIdentity.data();
    *size = kIdentity.size();
    return find_key(ssl, *identity, *size, session);
  }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const kMethod = [] {
      BIO_METHOD* method = made(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "troupe"));
      BIO_meth_set_read_ex(method, read);
      BIO_meth_set_write_ex(method, write);
      BIO_meth_set_ctrl(method, control);
      return method;
    }();
    return kMethod;
  }

  static SSL_CTX* context() {
    static SSL_CTX* const kContext = [] {
      // Buses may still be at work while the process exits.
      OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
      SSL_CTX* context = made(SSL_CTX_new(TLS_method()));
      SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
      SSL_CTX_set_ciphersuites(context, kCipherSuite);
      SSL_CTX_set_num_tickets(context, 0);
      SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
      SSL_CTX_set_psk_use_session_callback(context, offer_key);
      SSL_CTX_set_psk_find_session_callback(context, find_key);
      return context;
    }();
    return kContext;
  }
};

TlsSession::TlsSession(const Key& key, Side side)
    : secret_(key.for_links()), ssl_(made(SSL_new(Callbacks::context())), SSL_free) {
  BIO* bio = made(BIO_new(Callbacks::method()));
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_app_data(ssl_.get(), this);
  if (side == Side::kListening) {
    SSL_set_accept_state(ssl_.get());
    return;
  }
  SSL_set_connect_state(ssl_.get());
  // No certificate is trusted, so a listener cannot show one in place of the key.
  SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
}

bool TlsSession::is_established() const {
  return SSL_is_init_finished(ssl_.get()) == 1;
}

size_t TlsSession::decrypt(std::span<const std::byte>& received, std::span<std::byte> plain,
                           std::string& reply) {
  // Another library on this thread may have left errors behind.
  if (ERR_peek_error() != 0) ERR_clear_error();
  received_ = received;
  output_ = &reply;
  size_t count = 0;
  const int result = SSL_read_ex(ssl_.get(), plain.data(), plain.size(), &count);
  received = std::exchange(received_, {});
  if (result == 1) return count;
  if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ) throw tls_failure();
  return 0;
}

void TlsSession::encrypt(std::span<const std::byte> plain, std::string& records) {
  output_ = &records;
  records_with_this_key_ += 1 + plain.size() / kRecordBytes;
  if (records_with_this_key_ > kMostRecordsWithAKey) {
    records_with_this_key_ = 0;
    if (SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) != 1) throw tls_failure();
  }
  size_t count = 0;
  if (SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &count) != 1) throw tls_failure();
}

}  // namespace troupe::core
