#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <zlib.h>

#include "server/http/refusal.hpp"

namespace troupe::server {

// A request's content, unpacked as it comes. What is too large or malformed throws a Refusal.
class RequestBody {
 public:
  // `promised` is its length as sent, or 0 if that is unknown. `largest` bounds it once unpacked.
  RequestBody(uint64_t promised, bool is_packed, uint64_t largest);
  RequestBody(const RequestBody&) = delete;
  ~RequestBody();

  void add(std::string_view bytes);
  size_t memory() const;
  std::string finish();

  static Refusal too_large(uint64_t largest);
  static Refusal malformed();

 private:
  void append(std::string_view bytes);

  const uint64_t promised_;
  const uint64_t largest_;
  std::optional<z_stream> unpacker_;
  std::string content_;
};

}  // namespace troupe::server
