#pragma once

#include <functional>
#include <optional>

#include "text/jinja/value.hpp"

namespace troupe::core::jinja {

// The variable `loop` of a for statement.
class Loop {
 public:
  // Gives the next element that passes the loop's condition, or nothing at the end. It is asked no
  // sooner than needed, because the body may change what the condition says.
  using Source = std::function<std::optional<Value>()>;

  explicit Loop(Source source) : source_(std::move(source)) {}

  std::optional<Value> advance();
  Value attribute(const Value& name);
  // For when the statement ends, which the variable may outlive.
  void close() { is_closed_ = true; }

 private:
  bool has_element(size_t index);
  size_t length();

  Source source_;
  bool is_closed_ = false;
  Values elements_;
  size_t begun_ = 0;  // how many iterations
};

}  // namespace troupe::core::jinja
