#include "cli/serve/connection.hpp"

#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace troupe::cli {
namespace {

// Longer than load balancers keep their idle connections, so that it is they who close them.
constexpr std::chrono::seconds kLongestIdle(120);
constexpr Clock::time_point kNever = Clock::time_point::max();

void set_tcp_option(int socket, int option, int value) {
  setsockopt(socket, IPPROTO_TCP, option, &value, sizeof(value));
}

}  // namespace

Connection::Connection(core::Descriptor socket)
    : socket_(std::move(socket)), expiry_(Clock::now() + kLongestIdle) {
  set_tcp_option(socket_.get(), TCP_NODELAY, 1);
}

Connection::Need Connection::advance(const Exchange& exchange) {
  if (!flush()) return blocked_on(Need::kWritable);
  owes_an_answer_ = false;
  if (is_closing_) {
    // To close with bytes unread would reset the connection, and the client would lose the answer.
    shutdown(socket(), SHUT_WR);
    unwanted_ = UINT64_MAX;
  }
  if (!discard_unwanted()) return blocked_on(Need::kReadable);
  std::optional<std::string> head = take_head();
  if (!head && receive_more()) head = take_head();
  if (!head) return blocked_on(Need::kReadable);

  expiry_ = kNever;
  exchange(*this, *head);
  waits_until_ = {};
  const bool is_sent = flush();
  if (is_sent) owes_an_answer_ = false;
  const bool is_idle = is_sent && !is_closing_;
  expiry_ = Clock::now() + (is_idle ? kLongestIdle : kPatience);
  forget_what_was_read();
  // A socket is nearly always writable, so this is also how to come back after the others.
  return blocked_on(is_idle && received_.empty() ? Need::kReadable : Need::kWritable);
}

void Connection::allow_waiting_until(Clock::time_point deadline) {
  waits_until_ = deadline;
  owes_an_answer_ = true;
}

size_t Connection::read(std::span<char> into) {
  while (read_ == received_.size()) {
    received_.clear();
    read_ = 0;
    if (!receive_more() && (has_ended_ || !wait_for(POLLIN))) return 0;
  }
  const size_t count = received_.copy(into.data(), into.size(), read_);
  read_ += count;
  return count;
}

bool Connection::flush(size_t kept) {
  while (unsent_.size() - sent_ > kept) {
    const ssize_t count =
        send(socket(), unsent_.data() + sent_, unsent_.size() - sent_ - kept, MSG_NOSIGNAL);
    if (count >= 0) {
      sent_ += count;
    } else if (errno != EAGAIN && errno != EINTR) {
      has_ended_ = true;
      return false;
    } else if (!wait_for(POLLOUT)) {
      // What is left may be large, and the exchange that was allowed to hold it is ending.
      if (waits_until_ != Clock::time_point()) hang_up();
      return false;
    }
  }
  if (sent_ > 0) std::string(unsent_, std::exchange(sent_, 0)).swap(unsent_);
  return true;
}

void Connection::buffer_little() const {
  constexpr int kUnsentBytes = 4096;
  set_tcp_option(socket(), TCP_NOTSENT_LOWAT, kUnsentBytes);
}

void Connection::check(Clock::time_point now) {
  if (now >= expiry()) return hang_up();
  pollfd watched{socket(), POLLRDHUP};
  if (owes_an_answer_ && poll(&watched, 1, 0) > 0) client_gone_.request_stop();
}

// Whichever thread has the connection next finds it ended.
void Connection::hang_up() {
  expiry_ = kNever;
  shutdown(socket(), SHUT_RDWR);
}

bool Connection::receive_more() {
  std::array<char, kLongestHead> buffer;
  const ssize_t count = recv(socket(), buffer.data(), buffer.size(), 0);
  if (count > 0)
    received_.append(buffer.data(), count);
  else if (count == 0 || (errno != EAGAIN && errno != EINTR))
    has_ended_ = true;
  return count > 0;
}

// False while more is to come.
bool Connection::discard_unwanted() {
  constexpr int kMostReadsInATurn = 64;
  for (int reads = 0;; ++reads) {
    forget_what_was_read();
    if (unwanted_ == 0) return true;
    if (reads == kMostReadsInATurn || !receive_more()) return false;
  }
}

std::optional<std::string> Connection::take_head() {
  // Some clients send an empty line after a body.
  received_.erase(0, received_.find_first_not_of("\r\n"));
  const size_t blank_line = std::min(received_.find("\n\r\n"), received_.find("\n\n"));
  if (blank_line >= kLongestHead)
    return received_.size() > kLongestHead + 2 ? std::optional<std::string>("") : std::nullopt;
  read_ = received_.find('\n', blank_line + 1) + 1;
  return received_.substr(0, read_);
}

// Gives the memory back too, since there may be thousands of connections.
void Connection::forget_what_was_read() {
  const size_t skipped = std::min<uint64_t>(unwanted_, received_.size() - read_);
  unwanted_ -= skipped;
  std::string(received_, std::exchange(read_, 0) + skipped).swap(received_);
}

bool Connection::wait_for(short event) const {
  const Clock::duration time = std::min<Clock::duration>(waits_until_ - Clock::now(), kPatience);
  if (time.count() <= 0) return false;
  pollfd watched{socket(), event};
  const int milliseconds = std::chrono::ceil<std::chrono::milliseconds>(time).count();
  return TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds)) > 0;
}

}  // namespace troupe::cli
