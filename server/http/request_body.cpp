#include "server/http/request_body.hpp"

#include <array>

namespace troupe::server {

RequestBody::RequestBody(uint64_t promised, bool is_packed, uint64_t largest)
    : promised_(promised), largest_(largest) {
  constexpr int kGzipOrZlib = MAX_WBITS + 32;
  if (is_packed && inflateInit2(&unpacker_.emplace(), kGzipOrZlib) != Z_OK) throw std::bad_alloc();
}

RequestBody::~RequestBody() {
  if (unpacker_) inflateEnd(&*unpacker_);
}

void RequestBody::add(std::string_view bytes) {
  if (!unpacker_) return append(bytes);
  unpacker_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  unpacker_->avail_in = bytes.size();
  std::array<char, 16 << 10> piece;
  do {
    unpacker_->next_out = reinterpret_cast<Bytef*>(piece.data());
    unpacker_->avail_out = piece.size();
    const int result = inflate(&*unpacker_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) throw malformed();
    append({piece.data(), piece.size() - unpacker_->avail_out});
    // Another gzip member may follow.
    if (result == Z_STREAM_END) inflateReset(&*unpacker_);
  } while (unpacker_->avail_in > 0 || unpacker_->avail_out == 0);
}

size_t RequestBody::memory() const {
  constexpr size_t kUnpackerBytes = 40 << 10;
  return content_.size() + (unpacker_ ? kUnpackerBytes : 0);
}

std::string RequestBody::finish() {
  const bool is_inside_a_member = unpacker_ && unpacker_->total_in > 0;
  if (is_inside_a_member) throw malformed();
  return std::move(content_);
}

Refusal RequestBody::too_large(uint64_t largest) {
  return {Status::kBodyTooLarge, "the body is over the limit of {} bytes (--max-body)", largest};
}

Refusal RequestBody::malformed() {
  return bad_request("the body is not chunked or packed as its headers say");
}

// Memory is taken for what has come rather than for what is promised, in few steps.
void RequestBody::append(std::string_view bytes) {
  constexpr size_t kGrowth = 16;
  if (bytes.size() > largest_ - content_.size()) throw too_large(largest_);
  const size_t size = content_.size() + bytes.size();
  if (size > content_.capacity() && size <= promised_)
    content_.reserve(std::min(promised_, kGrowth * size));
  content_ += bytes;
}

}  // namespace troupe::server
