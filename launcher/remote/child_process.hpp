#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "base/descriptor.hpp"

namespace troupe::core {

using Words = std::vector<std::string>;

// A program, run without a shell. It gets SIGTERM if the thread that started it ends, so it does
// not outlive even a launcher that was killed.
class ChildProcess {
 public:
  static constexpr int kSignalled = 128;

  enum class Streams {
    kShared,    // this process's own, and its terminal
    kCaptured,  // input, output and errors go through write() and read_line()
  };

  // A program that cannot be run says so on its standard error and exits with 127.
  ChildProcess(const Words& command, Streams streams);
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
  // Waits for its end, and passes a stop request on as SIGTERM.
  int wait(const std::stop_token& stop);
  // Hangs up, gives it a moment, and then uses force.
  int finish();

 private:
  bool ends_within(std::chrono::milliseconds time) const;

  pid_t id_ = 0;
  // None unless its streams are captured. They are apart because srun, before it logs, reads a
  // byte from its standard error to see whether that is open.
  Descriptor input_;
  Descriptor output_;
  std::chrono::seconds patience_{0};
  std::string unread_;
  std::optional<int> status_;
};

// The lines that a short command prints, or nothing if it fails.
std::optional<std::vector<std::string>> output_of(const Words& command);

}  // namespace troupe::core
