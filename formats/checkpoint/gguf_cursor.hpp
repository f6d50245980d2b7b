#pragma once

#include <cstring>
#include <span>
#include <string_view>

#include "base/json.hpp"

namespace troupe::core {

// Reads the fields of a GGUF header in turn, and throws where the file ends within one.
class GgufCursor {
 public:
  explicit GgufCursor(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> rest() const { return rest_; }

  template <class T>
  T number() {
    T result;
    std::memcpy(&result, take(sizeof result).data(), sizeof result);
    return result;
  }
  std::string_view text();

  // These two take a value with the type before it.
  Json value();
  void skip_value();

 private:
  enum class Type : uint32_t;

  std::span<const std::byte> take(uint64_t count);
  Json value_of(Type type, int depth, bool is_kept);

  std::span<const std::byte> rest_;
};

}  // namespace troupe::core
