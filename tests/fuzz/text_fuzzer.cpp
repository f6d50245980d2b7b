#include "tests/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [&](const std::shared_ptr<Buffer>&) {
    lower_and_write(onnx::parse_model_text({reinterpret_cast<const char*>(data), size}));
  });
}
