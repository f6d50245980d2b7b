#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/refusal.hpp"

namespace httplib::detail {
class decompressor;
}

namespace troupe::server {

// A request's body, put together from its bytes as they come. cpp-httplib reads one only by waiting
// for all of it, which takes a thread for each slow client.
class RequestBody {
 public:
  // Without a length, it comes in chunks. `largest` bounds it once it is unpacked.
  RequestBody(std::optional<uint64_t> length, bool is_packed, uint64_t largest);
  ~RequestBody();

  // Gives how many of the bytes belong to it. Throws a Refusal if they are too many or malformed.
  size_t add(std::string_view bytes);
  bool is_whole() const { return next_ == Part::kNothing; }
  std::string& content() { return content_; }

  static Refusal too_large(uint64_t largest);

 private:
  enum class Part { kChunkSize, kData, kChunkEnd, kTrailer, kNothing };

  size_t add_data(std::string_view bytes);
  size_t add_to_line(std::string_view bytes);
  void read_line(std::string_view line);
  void append(std::string_view bytes);

  const bool is_chunked_;
  const uint64_t largest_;
  std::unique_ptr<httplib::detail::decompressor> unpacker_;
  Part next_;
  uint64_t data_left_;  // of the body or the chunk
  uint64_t received_ = 0;
  std::string line_;
  std::string content_;
};

}  // namespace troupe::server
