#include "codec/message.hpp"
#include "tests/fuzz/frames.hpp"
#include "tests/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [&](const std::shared_ptr<Buffer>& bytes) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    std::vector<std::span<const std::byte>> frames;
    for (size_t start = 0; start <= size;) {
      const size_t end = std::min(text.find(kFrameSeparator, start), size);
      frames.emplace_back(bytes->bytes().subspan(start, end - start));
      start = end + kFrameSeparator.size();
    }
    message::encode(message::decode(frames));
  });
}
