#pragma once

#include <stdexcept>
#include <string>

namespace troupe {

// What Troupe throws. A session that has thrown can still be used.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    kModel,      // a model file, or a node given what it cannot take
    kInput,      // what the caller passed
    kLimit,      // memory, depth or size
    kCluster,    // a worker or a link
    kCancelled,  // a timeout or a stop request
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace troupe
