#pragma once

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <sys/types.h>

#include "base/descriptor.hpp"

namespace troupe::core {

using Words = std::vector<std::string>;

// A program, run without a shell. It outlives the thread that started it, but not this process,
// even if that is killed.
class ChildProcess {
 public:
  static constexpr int kSignalled = 128;

  // With the last two, Ctrl-C and Ctrl-Z do not reach it.
  enum class Streams {
    kShared,        // this process's own, and its terminal
    kErrorsShared,  // input and output go through write() and read_line()
    kCaptured,      // so do errors, and it has no terminal to prompt on
  };

  struct Options {
    Streams streams;
    int ending_signal = SIGTERM;  // for a stop request, or the end of this process
    int inherited = -1;           // from to_inherit(); the child has it under the same number
  };

  // A copy that the child's standard streams cannot displace, even if this process has none.
  static Descriptor to_inherit(const Descriptor& descriptor);

  // Throws a ClusterError if the program cannot be run.
  ChildProcess(const Words& command, const Options& options);
  ChildProcess(const ChildProcess&) = delete;
  ~ChildProcess();

  // How long write() and read_line() wait without progress before they throw. Zero is for ever.
  void set_patience(std::chrono::seconds patience);
  // Does nothing once the child has closed its input; its output will say why.
  void write(std::string_view bytes) const;
  // Nothing at the end of its output.
  std::optional<std::string> read_line();
  // Ends its input and output, and wakes the two above. Any thread may call this.
  void hang_up() const;

  // These give the exit status, which is kSignalled plus the number for a signal, as in a shell.
  // Waits for its end, and passes a stop request on.
  int wait(const std::stop_token& stop);
  // Hangs up, gives it a moment, and then uses force.
  int finish();

 private:
  void await_end(pid_t id);

  const int ending_signal_;
  pid_t id_ = 0;
  // None if its streams are shared. They are apart because srun, before it logs, reads a byte from
  // its standard error to see whether that is open.
  Descriptor input_;
  Descriptor output_;
  std::chrono::seconds patience_{0};
  std::string unread_;
  std::optional<int> status_;

  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  // Linux signals a child when the thread that started it ends, so this one lasts as long as it.
  std::jthread parent_;
};

// The lines of a short command's standard output, or nothing if it fails. Its errors are shown.
std::optional<std::vector<std::string>> output_of(const Words& command);

}  // namespace troupe::core
