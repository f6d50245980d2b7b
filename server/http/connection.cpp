#include "server/http/connection.hpp"

#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace troupe::server {
namespace {

// Longer than load balancers keep their idle connections, so that it is they who close them.
constexpr std::chrono::seconds kLongestIdle(120);
constexpr Clock::time_point kNever = Clock::time_point::max();

void set_tcp_option(int socket, int option, int value) {
  setsockopt(socket, IPPROTO_TCP, option, &value, sizeof(value));
}

}  // namespace

Connection::Connection(core::Descriptor socket, Backlog& backlog)
    : socket_(std::move(socket)), share_(backlog, [this] { cut(); }) {
  set_tcp_option(socket_.get(), TCP_NODELAY, 1);
  be_quiet_until(Clock::now() + kLongestIdle);
}

Connection::Need Connection::advance(const BeginExchange& begin) {
  if (awaits_body_) return continue_exchange();
  if (unsent_bytes() > 0) {
    if (!flush()) return wait_for_reader();
    share_.hold(0);
    be_quiet_until(Clock::now() + (is_closing_ ? kPatience : kLongestIdle));
  }
  if (exchange_) return continue_exchange();
  owes_an_answer_ = false;
  if (is_closing_) {
    // To close with bytes unread would reset the connection, and the client would lose the answer.
    shutdown(socket(), SHUT_WR);
    unwanted_ = UINT64_MAX;
  }
  if (is_cut_) return Need::kClosing;
  if (!discard_unwanted()) return blocked_on(Need::kReadable);
  std::optional<std::string> head = take_head();
  if (!head && receive_more()) head = take_head();
  if (!head) return blocked_on(Need::kReadable);

  deadline_ = Clock::now();
  exchange_ = begin(*this, *head);
  return continue_exchange();
}

Connection::Need Connection::continue_exchange() {
  expiry_ = quiet_since_ = kNever;
  const Await await = exchange_();
  awaits_body_ = await == Await::kBody;
  if (await == Await::kNothing) exchange_ = nullptr;
  forget_what_was_read();
  if (await == Await::kBody) {
    be_quiet_until(std::min(Clock::now() + kPatience, deadline_));
    return Need::kReadable;
  }
  if (!flush() || await == Await::kReader) return wait_for_reader();
  owes_an_answer_ = false;
  be_quiet_until(Clock::now() + (is_closing_ ? kPatience : kLongestIdle));
  // A socket is nearly always writable, so this is also how to come back after the others.
  return blocked_on(!is_closing_ && received_.empty() ? Need::kReadable : Need::kWritable);
}

Connection::Need Connection::wait_for_reader() {
  if (has_stopped_sending()) return Need::kClosing;
  be_quiet_until(std::min(Clock::now(), deadline_) + kPatience);
  share_.hold(unsent_.size());
  return Need::kWritable;
}

void Connection::be_quiet_until(Clock::time_point expiry) {
  quiet_since_ = Clock::now();
  expiry_ = expiry;
}

void Connection::owe_answer_until(Clock::time_point deadline) {
  deadline_ = deadline;
  owes_an_answer_ = true;
}

std::string_view Connection::peek() {
  if (read_ == received_.size()) {
    received_.clear();
    read_ = 0;
    receive_more();
  }
  return std::string_view(received_).substr(read_);
}

bool Connection::flush() {
  while (unsent_bytes() > 0) {
    const ssize_t count = send(socket(), unsent_.data() + sent_, unsent_bytes(), MSG_NOSIGNAL);
    if (count < 0) {
      has_ended_ |= errno != EAGAIN && errno != EINTR;
      // A stream goes on writing, so what has gone must not pile up.
      if (sent_ > unsent_bytes()) std::string(unsent_, std::exchange(sent_, 0)).swap(unsent_);
      return false;
    }
    sent_ += count;
    share_.count_moved(count);
  }
  std::string().swap(unsent_);
  sent_ = 0;
  return true;
}

void Connection::buffer_little() const {
  constexpr int kUnsentBytes = 4096;
  set_tcp_option(socket(), TCP_NOTSENT_LOWAT, kUnsentBytes);
}

void Connection::check(Clock::time_point now) {
  if (now >= expiry_.load()) return cut();
  pollfd watched{socket(), POLLRDHUP};
  if (owes_an_answer_ && poll(&watched, 1, 0) > 0) client_gone_.request_stop();
}

// This wakes it, and whichever thread has it next finds it ended.
void Connection::cut() {
  is_cut_ = true;
  expiry_ = kNever;
  shutdown(socket(), awaits_body_ ? SHUT_RD : SHUT_RDWR);
}

bool Connection::receive_more() {
  std::array<char, kLongestHead> buffer;
  const ssize_t count = recv(socket(), buffer.data(), buffer.size(), 0);
  if (count <= 0) {
    has_ended_ |= count == 0 || (errno != EAGAIN && errno != EINTR);
    return false;
  }
  received_.append(buffer.data(), count);
  share_.count_moved(count);
  return true;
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

}  // namespace troupe::server
