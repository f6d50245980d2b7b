#include "server/http/channel.hpp"

#include <netinet/tcp.h>
#include <poll.h>

namespace troupe::server {

Channel::Channel(Socket socket, Backlog& backlog)
    : wire_{std::move(socket)}, share_(backlog, [this] { cut(); }) {}

Task Channel::open(const std::optional<TlsContext>& tls) {
  wire_.socket.non_blocking(true);
  wire_.socket.set_option(asio::ip::tcp::no_delay(true));
  expect_request();
  if (tls) allow_until(Clock::now() + tls->longest_handshake);
  // This also leaves the thread that accepts, which a handler must not hold up.
  co_await wait_for_client(0);
  if (!tls || has_ended()) co_return;

  tls_.emplace(wire_, tls->new_session());
  ErrorCode error;
  while (!has_ended()) {
    tls_->handshake(asio::ssl::stream_base::server, error);
    if (error != asio::error::would_block) break;
    flush();
    co_await wait_for_client(0);
  }
  flush();
  lacks_expected_tls_ = ERR_GET_REASON(error.value()) == SSL_R_HTTP_REQUEST;
  if (lacks_expected_tls_)
    tls_.reset();
  else if (error)
    has_ended_ = true;
}

// To close with bytes unread would reset the connection, and the client would lose the answer.
Task Channel::close() {
  ErrorCode ignored;
  if (tls_) tls_->shutdown(ignored);
  tls_.reset();
  co_await drain();
  wire_.socket.shutdown(Socket::shutdown_send, ignored);
  allow_until(Clock::now() + kPatience);
  while (!has_ended()) {
    received_.clear();
    co_await receive();
  }
}

void Channel::expect_request() {
  // Longer than load balancers keep their idle connections, so that it is they who close them.
  constexpr std::chrono::seconds kLongestIdle(120);
  allow_until(Clock::now() + kLongestIdle);
}

void Channel::expect_body() {
  allow_until(std::min(Clock::now() + kPatience, answer_deadline_.load()));
}

Task Channel::receive(size_t held) {
  constexpr size_t kBytesInARead = 16 << 10;
  while (!has_ended()) {
    ErrorCode error;
    const asio::mutable_buffer room = received_.prepare(kBytesInARead);
    const size_t count = tls_ ? tls_->read_some(room, error) : wire_.read_some(room, error);
    received_.commit(count);
    share_.count_moved(count);
    if (error != asio::error::would_block) {
      has_ended_ = error.failed();
      break;
    }
    flush();
    co_await wait_for_client(held);
  }
}

std::string_view Channel::received() const {
  return {static_cast<const char*>(received_.data().data()), received_.size()};
}

void Channel::write(std::string_view bytes) {
  ErrorCode error;
  if (tls_)
    asio::write(*tls_, asio::buffer(bytes), error);
  else
    wire_.write_some(asio::buffer(bytes), error);
  has_ended_ |= error.failed();
}

bool Channel::flush() {
  ErrorCode error;
  while (unsent_bytes() > 0 && !error) {
    const size_t count = wire_.socket.write_some(wire_.unsent.cdata(), error);
    wire_.unsent.consume(count);
    share_.count_moved(count);
  }
  has_ended_ |= error && error != asio::error::would_block;
  if (!error) wire_.unsent.shrink_to_fit();
  return !error;
}

Task Channel::drain() {
  while (!flush() && !has_ended()) {
    allow_until(std::min(Clock::now(), answer_deadline_.load()) + kPatience);
    co_await wait_for_client(wire_.unsent.capacity());
  }
  release_held();
}

void Channel::buffer_little() {
  constexpr int kUnsentBytes = 4096;
  setsockopt(wire_.socket.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kUnsentBytes,
             sizeof(kUnsentBytes));
}

void Channel::check(Clock::time_point now) {
  if (now >= waiting_until_.load()) return cut();
  pollfd watched{wire_.socket.native_handle(), POLLRDHUP};
  if (owes_an_answer() && poll(&watched, 1, 0) > 0) client_gone_.request_stop();
}

// Asio's socket is for one thread at a time, but the system's is not. This ends any wait on it.
void Channel::cut() {
  is_cut_ = true;
  shutdown(wire_.socket.native_handle(), awaits_reader_ ? SHUT_RDWR : SHUT_RD);
}

void Channel::allow_until(Clock::time_point expiry) {
  allowed_from_ = Clock::now();
  allowed_until_ = expiry;
}

// Until it takes more of what is unsent or, if nothing is, sends more.
Task Channel::wait_for_client(size_t held) {
  // There may be thousands of connections.
  received_.shrink_to_fit();
  share_.hold(held);
  wire_.reads_in_turn = 0;
  awaits_reader_ = unsent_bytes() > 0;
  // `check` would miss a client that never pauses.
  has_ended_ |= Clock::now() >= allowed_until_;
  if (has_ended()) co_return;

  waiting_until_ = allowed_until_;
  waiting_since_ = allowed_from_;
  const Socket::wait_type event = awaits_reader_ ? Socket::wait_write : Socket::wait_read;
  co_await wire_.socket.async_wait(event, kAwait);
  waiting_since_ = waiting_until_ = kNever;
}

// A client that never pauses has to let the others have the thread too.
size_t Channel::Wire::read_some(asio::mutable_buffer into, ErrorCode& error) {
  constexpr int kMostReadsInATurn = 64;
  if (++reads_in_turn <= kMostReadsInATurn) return socket.read_some(into, error);
  error = asio::error::would_block;
  return 0;
}

size_t Channel::Wire::write_some(asio::const_buffer bytes, ErrorCode& error) {
  error.clear();
  unsent.commit(asio::buffer_copy(unsent.prepare(bytes.size()), bytes));
  return bytes.size();
}

}  // namespace troupe::server
