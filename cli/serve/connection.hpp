#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "cli/serve/deadline.hpp"

namespace troupe::cli {

// One client's socket. It has a thread only during an exchange, which starts once a request's head
// has come, and that thread never waits for the client unless the exchange allows it.
class Connection {
 public:
  static constexpr size_t kLongestHead = 16 << 10;
  // How long a client may stall in the middle of a request or an answer.
  static constexpr std::chrono::seconds kPatience{30};

  enum class Need { kReadable, kWritable, kClosing };
  // The head is empty if it is too long.
  using Exchange = std::function<void(Connection&, std::string_view head)>;

  explicit Connection(core::Descriptor socket);

  int socket() const { return socket_.get(); }

  // Does what can be done without waiting, with one exchange at most.
  Need advance(const Exchange& exchange);

  // For the exchange:

  void allow_waiting_until(Clock::time_point deadline);
  // Some of the bytes after the head; none if the client has gone or is too slow.
  size_t read(std::span<char> into);
  // Only keeps the bytes, so that a head and its body share a packet.
  void write(std::string_view bytes) { unsent_ += bytes; }
  // Sends all but the last `kept` bytes, which follow after the exchange. False if it could not.
  bool flush(size_t kept = 0);
  // Keeps the system from buffering megabytes for a client that does not read.
  void buffer_little() const;
  // Before the next head.
  void skip(uint64_t bytes) { unwanted_ = bytes; }
  void close_after_exchange() { is_closing_ = true; }
  std::stop_token client_gone() const { return client_gone_.get_token(); }

  // For any thread:

  // Hangs up if it has been quiet for too long, and notices a client that left in mid-exchange.
  void check(Clock::time_point now);
  void hang_up();
  // When check() would hang up; never, during an exchange or after hanging up.
  Clock::time_point expiry() const { return expiry_; }
  // Whether it was allowed to wait, and has not yet sent all of that answer.
  bool owes_an_answer() const { return owes_an_answer_; }

 private:
  bool receive_more();
  bool discard_unwanted();
  std::optional<std::string> take_head();
  void forget_what_was_read();
  bool wait_for(short event) const;
  Need blocked_on(Need need) const { return has_ended_ ? Need::kClosing : need; }

  core::Descriptor socket_;
  std::string received_;
  size_t read_ = 0;  // of received_
  std::string unsent_;
  size_t sent_ = 0;  // of unsent_
  uint64_t unwanted_ = 0;
  Clock::time_point waits_until_;
  bool is_closing_ = false;
  bool has_ended_ = false;

  std::stop_source client_gone_;
  std::atomic<Clock::time_point> expiry_;
  std::atomic<bool> owes_an_answer_ = false;
};

}  // namespace troupe::cli
