#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "server/http/connection.hpp"

namespace troupe::server {

// Accepts connections, and shares a fixed number of threads among those that have something to do.
// cpp-httplib's own loop gives each connection a thread for life, so a few idle or slow clients
// would keep health checks out.
class ConnectionPool {
 public:
  ConnectionPool(core::Descriptor listening, int thread_count, Backlog& backlog,
                 Connection::BeginExchange begin);
  // Waits for the exchanges that have begun.
  ~ConnectionPool();

  // Call it several times a second.
  void check_connections();
  bool owes_answers();

 private:
  void work();
  void accept_connections();
  void make_room();
  void advance(Connection& connection);
  bool watch(int operation, int socket, uint32_t events, void* subject) const;

  const core::Descriptor listening_;
  const core::Descriptor events_;
  const core::Descriptor ending_;
  Backlog& backlog_;
  const Connection::BeginExchange begin_;
  const size_t most_connections_;

  std::mutex mutex_;
  std::map<int, Connection> connections_;  // by socket
  std::vector<std::jthread> threads_;
};

}  // namespace troupe::server
