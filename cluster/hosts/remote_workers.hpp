#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/child_process.hpp"
#include "cluster/hosts/cluster_file.hpp"
#include "cluster/hosts/logins.hpp"
#include "cluster/hosts/program_copy.hpp"
#include "transport/key.hpp"

namespace troupe::core {

// A worker on each host, started again whenever it ends. Each watches its connection to this
// process, and so ends with it however it ends.
class RemoteWorkers {
 public:
  struct Options {
    // How long a host that is starting may make no progress.
    std::chrono::seconds patience;
    // Gets each line that a host prints, from that host's thread.
    std::function<void(const std::string& host, const std::string& line)> log;
  };

  // Starts all at once, and returns when all listen. If one fails, it stops the others and throws
  // a ClusterError that names it.
  RemoteWorkers(std::vector<ClusterFile::Host> hosts, const Key& key, Options options,
                const std::stop_token& interrupt);

  // With the ports that the workers chose, where they were free to.
  std::vector<std::string> addresses() const;

 private:
  // Asks all threads to stop before it waits for the first.
  struct Watchers {
    std::stop_source stop;
    std::vector<std::jthread> threads;

    ~Watchers() { stop.request_stop(); }
  };

  void keep(ClusterFile::Host& host, const std::stop_token& stop);
  int run_worker(const ClusterFile::Host& host, const std::stop_token& stop,
                 FunctionRef<void(int port)> on_start);
  int start(ChildProcess& shell, const ClusterFile::Host& host, Logins::Turn turn) const;
  void send_file(const ChildProcess& shell, const std::string& path) const;
  void note_start(ClusterFile::Host& host, int port);
  void note_failure(const std::string& reason);
  void log(const ClusterFile::Host& host, const std::string& line) const;

  std::vector<ClusterFile::Host> hosts_;
  const Key key_;
  const Options options_;
  std::optional<ProgramCopy> copy_;
  Logins logins_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  size_t started_ = 0;
  std::string failure_;
  Watchers watchers_;
};

}  // namespace troupe::core
