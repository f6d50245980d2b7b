#include "server/http/request_body.hpp"

#include <charconv>

#include <httplib.h>

namespace troupe::server {
namespace {

constexpr size_t kLongestFramingLine = 16 << 10;

Refusal malformed_body() {
  return bad_request("the body is not chunked or packed as its headers say");
}

}  // namespace

RequestBody::RequestBody(std::optional<uint64_t> length, bool is_packed, uint64_t largest)
    : is_chunked_(!length),
      largest_(largest),
      next_(is_chunked_ ? Part::kChunkSize : Part::kData),
      data_left_(length.value_or(0)) {
  if (length == 0) next_ = Part::kNothing;
  if (is_packed) unpacker_ = std::make_unique<httplib::detail::gzip_decompressor>();
  if (unpacker_ && !unpacker_->is_valid()) throw std::bad_alloc();
}

RequestBody::~RequestBody() = default;

Refusal RequestBody::too_large(uint64_t largest) {
  return {Status::kBodyTooLarge, "the body is over the limit of {} bytes (--max-body)", largest};
}

size_t RequestBody::add(std::string_view bytes) {
  size_t taken = 0;
  while (taken < bytes.size() && !is_whole())
    taken +=
        next_ == Part::kData ? add_data(bytes.substr(taken)) : add_to_line(bytes.substr(taken));
  // Chunks and packing may add to a body, but not without end.
  received_ += taken;
  if (received_ > 2 * largest_ + kLongestFramingLine) throw too_large(largest_);
  return taken;
}

size_t RequestBody::add_data(std::string_view bytes) {
  bytes = bytes.substr(0, data_left_);
  const auto append_unpacked = [this](const char* unpacked, size_t size) {
    append({unpacked, size});
    return true;
  };
  if (!unpacker_)
    append(bytes);
  else if (!unpacker_->decompress(bytes.data(), bytes.size(), append_unpacked))
    throw malformed_body();
  data_left_ -= bytes.size();
  if (data_left_ == 0) next_ = is_chunked_ ? Part::kChunkEnd : Part::kNothing;
  return bytes.size();
}

size_t RequestBody::add_to_line(std::string_view bytes) {
  const size_t count = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
  line_ += bytes.substr(0, count);
  if (line_.size() > kLongestFramingLine)
    throw Refusal(Status::kBodyTooLarge, "a line between chunks is over the limit of {} bytes",
                  kLongestFramingLine);
  if (!line_.ends_with('\n')) return count;
  if (line_.find('\r') != line_.size() - 2 || line_.size() < 2) throw malformed_body();
  read_line(std::string_view(line_).substr(0, line_.size() - 2));
  line_.clear();
  return count;
}

void RequestBody::read_line(std::string_view line) {
  constexpr int kHexadecimal = 16;
  if (next_ == Part::kChunkEnd) {
    if (!line.empty()) throw malformed_body();
    next_ = Part::kChunkSize;
  } else if (next_ == Part::kChunkSize) {
    const std::string_view size = line.substr(0, line.find_first_of("; \t"));
    const auto [end, error] = std::from_chars(size.begin(), size.end(), data_left_, kHexadecimal);
    if (error != std::errc() || end != size.end()) throw malformed_body();
    next_ = data_left_ > 0 ? Part::kData : Part::kTrailer;
  } else if (line.empty()) {
    next_ = Part::kNothing;
  }
}

// Memory is taken for what has come rather than for what is promised, in few steps.
void RequestBody::append(std::string_view bytes) {
  constexpr size_t kGrowth = 16;
  if (bytes.size() > largest_ - content_.size()) throw too_large(largest_);
  const size_t size = content_.size() + bytes.size();
  if (size > content_.capacity() && !is_chunked_ && !unpacker_)
    content_.reserve(std::min(content_.size() + data_left_, kGrowth * size));
  content_ += bytes;
}

}  // namespace troupe::server
