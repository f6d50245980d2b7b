#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>

#include "server/http/asio.hpp"
#include "server/http/backlog.hpp"
#include "server/http/connection.hpp"
#include "server/http/tls_context.hpp"

namespace troupe::server {

// The bytes to and from one client, plain or under TLS. One coroutine drives it, and has no thread
// while it waits for the client.
class Channel final : public Connection {
 public:
  Channel(Socket socket, Backlog& backlog);

  void owe_answer_until(Clock::time_point deadline) override { answer_deadline_ = deadline; }
  std::stop_token client_gone() const override { return client_gone_.get_token(); }

  // Waits for the first bytes, or else for the whole handshake.
  Task open(const std::optional<TlsContext>& tls);
  bool lacks_expected_tls() const { return lacks_expected_tls_; }
  // The client has gone, or was too slow.
  bool has_ended() const { return has_ended_ || is_cut_; }
  Task close();

  // These set how long `receive` may wait.
  void expect_request();
  void expect_body();
  // Adds to what has been received, unless it ends. While it waits, `held` counts in the backlog.
  Task receive(size_t held = 0);
  void release_held() { share_.hold(0); }
  std::string_view received() const;
  void consume(size_t count) { received_.consume(count); }

  // Only keeps the bytes, so that a head and its body share a packet.
  void write(std::string_view bytes);
  // Sends what the socket takes now. False if some is left.
  bool flush();
  // Sends all, unless it ends.
  Task drain();
  size_t unsent_bytes() const { return wire_.unsent.size(); }
  // Keeps the system from buffering megabytes for a client that does not read.
  void buffer_little();
  void settle_answer() { answer_deadline_ = kNever; }

  // For any thread:

  bool owes_an_answer() const { return answer_deadline_.load() != kNever; }
  // Cuts it if it has waited for too long, and notices a client that left while a handler runs.
  void check(Clock::time_point now);
  // Hangs up, but lets an upload hear why.
  void cut();
  // Since when it has waited for its client; never, while it has a thread or once it is cut.
  Clock::time_point quiet_since() const { return is_cut_ ? kNever : waiting_since_.load(); }

  static constexpr Clock::time_point kNever = Clock::time_point::max();

 private:
  // The stream under TLS. Its writes cannot fail or wait, so a handler can send without either.
  struct Wire {
    using executor_type = IoExecutor;
    using lowest_layer_type = Socket;

    Socket& lowest_layer() { return socket; }
    size_t read_some(asio::mutable_buffer into, ErrorCode& error);
    size_t write_some(asio::const_buffer bytes, ErrorCode& error);

    Socket socket;
    boost::beast::flat_buffer unsent;
    int reads_in_turn = 0;
  };

  void allow_until(Clock::time_point expiry);
  Task wait_for_client(size_t held);

  Wire wire_;
  std::optional<asio::ssl::stream<Wire&>> tls_;
  boost::beast::flat_buffer received_;
  Clock::time_point allowed_from_;
  Clock::time_point allowed_until_;
  bool lacks_expected_tls_ = false;
  bool has_ended_ = false;

  std::stop_source client_gone_;
  std::atomic<Clock::time_point> answer_deadline_ = kNever;
  std::atomic<Clock::time_point> waiting_since_ = kNever;
  std::atomic<Clock::time_point> waiting_until_ = kNever;
  std::atomic<bool> awaits_reader_ = false;
  std::atomic<bool> is_cut_ = false;
  Backlog::Share share_;  // last, since it may cut the channel for as long as it lives
};

}  // namespace troupe::server
