#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <sys/types.h>

#include "base/descriptor.hpp"

namespace troupe::core {

// Worker processes on loopback. Each watches its input, and so ends however this process ends.
class LocalWorkers {
 public:
  // A worker announces itself on standard output with this, followed by its address.
  static constexpr std::string_view kAnnouncement = "listening on ";

  // `program` is the troupe command.
  LocalWorkers(const std::string& program, int count, int threads,
               const std::filesystem::path& cache);

  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  // Not a ChildProcess, which ends with the thread that started it: a session outlives that.
  class Process {
   public:
    explicit Process(const std::vector<std::string>& command);
    Process(Process&& other) noexcept
        : id_(std::exchange(other.id_, 0)), socket_(std::move(other.socket_)) {}
    ~Process();

    std::string read_line() const;

   private:
    pid_t id_ = 0;
    Descriptor socket_;  // its standard input and output
  };

  std::vector<Process> processes_;
  std::vector<std::string> addresses_;
};

}  // namespace troupe::core
