#include "server/http/connection_pool.hpp"

#include <cerrno>
#include <system_error>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/complaints.hpp"
#include "base/descriptor_limit.hpp"

namespace troupe::server {
namespace {

// Leaves some open files for weights and workers.
size_t affordable_connections() {
  constexpr int64_t kMostConnections = 10'000;
  constexpr int64_t kOtherFiles = 1024;
  const int64_t files = core::raise_descriptor_limit();
  return std::min(kMostConnections, files - std::min(kOtherFiles, files / 2));
}

}  // namespace

ConnectionPool::ConnectionPool(core::Descriptor listening, int thread_count, Backlog& backlog,
                               Connection::BeginExchange begin)
    : listening_(std::move(listening)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      ending_(eventfd(0, EFD_CLOEXEC)),
      backlog_(backlog),
      begin_(std::move(begin)),
      most_connections_(affordable_connections()) {
  if (!watch(EPOLL_CTL_ADD, ending_.get(), EPOLLIN, nullptr) ||
      !watch(EPOLL_CTL_ADD, listening_.get(), EPOLLIN | EPOLLONESHOT, this))
    throw std::system_error(errno, std::generic_category(), "cannot watch for connections");
  try {
    for (int i = 0; i < thread_count; ++i) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    eventfd_write(ending_.get(), 1);
    throw std::system_error(error.code(), fmt::format("cannot start {} threads", thread_count));
  }
}

ConnectionPool::~ConnectionPool() {
  eventfd_write(ending_.get(), 1);
}

void ConnectionPool::check_connections() {
  // In case accepting has failed.
  watch(EPOLL_CTL_MOD, listening_.get(), EPOLLIN | EPOLLONESHOT, this);
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(mutex_);
  for (auto& [socket, connection] : connections_) connection.check(now);
}

bool ConnectionPool::owes_answers() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(connections_,
                             [](const auto& entry) { return entry.second.owes_an_answer(); });
}

// A socket is watched for one event at a time, so only one thread ever advances a connection.
void ConnectionPool::work() {
  for (;;) {
    epoll_event event{};
    if (epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
    if (event.data.ptr == nullptr) return;
    if (event.data.ptr == this)
      accept_connections();
    else
      advance(*static_cast<Connection*>(event.data.ptr));
  }
}

void ConnectionPool::accept_connections() {
  constexpr int kMostInATurn = 128;
  for (int i = 0; i < kMostInATurn; ++i) {
    const int socket = accept4(listening_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0 && (errno == EAGAIN || errno == ECONNABORTED)) break;
    // Out of files or memory. To try again at once would spin.
    if (socket < 0) return;
    const std::scoped_lock lock(mutex_);
    if (connections_.size() >= most_connections_) make_room();
    Connection& connection =
        connections_.try_emplace(socket, core::Descriptor(socket), backlog_).first->second;
    if (!watch(EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLONESHOT, &connection))
      connections_.erase(socket);
  }
  watch(EPOLL_CTL_MOD, listening_.get(), EPOLLIN | EPOLLONESHOT, this);
}

// The newcomer may be a health check, so it is the longest quiet that goes.
void ConnectionPool::make_room() {
  const auto quiet_since = [](const auto& entry) { return entry.second.quiet_since(); };
  const auto oldest = std::ranges::min_element(connections_, {}, quiet_since);
  if (quiet_since(*oldest) != Clock::time_point::max()) oldest->second.cut();
}

void ConnectionPool::advance(Connection& connection) {
  const int socket = connection.socket();
  try {
    const Connection::Need need = connection.advance(begin_);
    const uint32_t event = need == Connection::Need::kReadable ? EPOLLIN : EPOLLOUT;
    if (need != Connection::Need::kClosing &&
        watch(EPOLL_CTL_MOD, socket, event | EPOLLONESHOT, &connection))
      return;
  } catch (const std::exception& error) {
    core::print_warning(fmt::format("a connection was dropped: {}", error.what()));
  }
  const std::scoped_lock lock(mutex_);
  connections_.erase(socket);
}

bool ConnectionPool::watch(int operation, int socket, uint32_t events, void* subject) const {
  epoll_event event{events, {subject}};
  return epoll_ctl(events_.get(), operation, socket, &event) == 0;
}

}  // namespace troupe::server
