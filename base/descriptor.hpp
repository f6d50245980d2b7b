#pragma once

#include <utility>

#include <unistd.h>

namespace troupe::core {

// Owns a file descriptor. A negative one, as a failed call returns, stands for none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, kNone)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  static constexpr int kNone = -1;

  int number_ = kNone;
};

}  // namespace troupe::core
