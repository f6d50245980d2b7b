#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace troupe::core {

// Whose fault a failure is. The numbers cross the wire.
enum class ErrorKind { kModel = 0, kInput = 1, kLimit = 2, kCluster = 3, kCancelled = 4 };

// A failure that ends one request or command. Our own bugs are std::logic_error instead.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }
  // The same failure, as "place: message".
  Error within(std::string_view place) const { return {kind_, std::string(place) + ": " + what()}; }

 private:
  ErrorKind kind_;
};

// Makes an Error from a format string. Catch Error, not these: errors travel as values.
template <ErrorKind kKind>
class ErrorOf : public Error {
 public:
  template <class... Args>
  explicit ErrorOf(fmt::format_string<Args...> format, Args&&... args)
      : Error(kKind, fmt::format(format, std::forward<Args>(args)...)) {}
};

using ModelError = ErrorOf<ErrorKind::kModel>;  // a model file, or a node given what it cannot take
using InputError = ErrorOf<ErrorKind::kInput>;  // what the caller passed
using LimitError = ErrorOf<ErrorKind::kLimit>;  // memory, depth or size
using ClusterError = ErrorOf<ErrorKind::kCluster>;
using Cancelled = ErrorOf<ErrorKind::kCancelled>;

namespace printing {

// Ties with fmt's own catch-all, so that only a to_string() written for the type counts.
template <class T>
void to_string(const T&) = delete;

// Whatever has a to_string() beside it can stand in a format string.
template <class T>
concept Printable = !std::is_arithmetic_v<T> && requires(const T& value) {
  { to_string(value) } -> std::same_as<std::string>;
};

}  // namespace printing
}  // namespace troupe::core

template <troupe::core::printing::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
