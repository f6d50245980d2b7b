#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "server/http/backlog.hpp"
#include "server/http/deadline.hpp"

namespace troupe::server {

// One client's socket. It has a thread only while there is something to do, and that thread never
// waits for the client.
class Connection {
 public:
  static constexpr size_t kLongestHead = 16 << 10;
  // How long a client may stall in the middle of a request or an answer.
  static constexpr std::chrono::seconds kPatience{30};

  enum class Need { kReadable, kWritable, kClosing };
  // What an exchange waits for: more of the body, or for the client to read all that was written.
  enum class Await { kBody, kReader, kNothing };
  // One request and its answer. It is called again after each wait.
  using Exchange = std::function<Await()>;
  // The head is empty if it is too long.
  using BeginExchange = std::function<Exchange(Connection&, std::string_view head)>;

  Connection(core::Descriptor socket, Backlog& backlog);

  int socket() const { return socket_.get(); }

  // Does what can be done without waiting, for one exchange at most.
  Need advance(const BeginExchange& begin);

  // For the exchange:

  // The request is accepted: the server will not stop before it is answered or this time is past.
  void owe_answer_until(Clock::time_point deadline);
  // Bytes after the head that have come. They stay until they are consumed.
  std::string_view peek();
  void consume(size_t count) { read_ += count; }
  // Whether no more will come, since the client has gone or was too slow.
  bool has_stopped_sending() const { return has_ended_ || is_cut_; }
  // Tells the backlog what the body takes so far.
  void hold_body(size_t bytes) { share_.hold(bytes); }
  // Only keeps the bytes, so that a head and its body share a packet.
  void write(std::string_view bytes) { unsent_ += bytes; }
  // Sends what the socket takes now. False if some is left.
  bool flush();
  size_t unsent_bytes() const { return unsent_.size() - sent_; }
  // Keeps the system from buffering megabytes for a client that does not read.
  void buffer_little() const;
  // Before the next head.
  void skip(uint64_t bytes) { unwanted_ = bytes; }
  void close_after_exchange() { is_closing_ = true; }
  std::stop_token client_gone() const { return client_gone_.get_token(); }

  // For any thread:

  // Cuts it if it has been quiet for too long, and notices a client that left in mid-exchange.
  void check(Clock::time_point now);
  // Hangs up, but lets an upload hear why.
  void cut();
  // Since when it has waited for its client; never, while it has a thread or once it is cut.
  Clock::time_point quiet_since() const {
    return is_cut_ ? Clock::time_point::max() : quiet_since_.load();
  }
  bool owes_an_answer() const { return owes_an_answer_; }

 private:
  Need continue_exchange();
  Need wait_for_reader();
  void be_quiet_until(Clock::time_point expiry);
  bool receive_more();
  bool discard_unwanted();
  std::optional<std::string> take_head();
  void forget_what_was_read();
  Need blocked_on(Need need) const { return has_ended_ ? Need::kClosing : need; }

  core::Descriptor socket_;
  std::string received_;
  size_t read_ = 0;  // of received_
  std::string unsent_;
  size_t sent_ = 0;  // of unsent_
  uint64_t unwanted_ = 0;
  Exchange exchange_;
  Clock::time_point deadline_;  // of the last request
  bool is_closing_ = false;
  bool has_ended_ = false;

  std::stop_source client_gone_;
  std::atomic<Clock::time_point> quiet_since_;
  std::atomic<Clock::time_point> expiry_;
  std::atomic<bool> owes_an_answer_ = false;
  std::atomic<bool> awaits_body_ = false;
  std::atomic<bool> is_cut_ = false;
  Backlog::Share share_;  // last, since it may cut the connection for as long as it lives
};

}  // namespace troupe::server
