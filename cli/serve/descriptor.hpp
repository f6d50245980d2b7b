#pragma once

#include <cerrno>
#include <system_error>
#include <utility>

#include <unistd.h>

namespace troupe::cli {

// Owns a file descriptor.
class Descriptor {
 public:
  // Takes what a system call returned, and throws if that failed.
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) throw std::system_error(errno, std::generic_category(), "cannot serve");
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace troupe::cli
